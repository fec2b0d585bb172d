#include "format/waits.h"

#include "common/json.h"
#include "common/text.h"
#include "format/layout.h"

enum { MAX_KERNEL_FRAMES = 256 };

static void add_line(json_t *line, struct buf *out)
{
    json_add_text(out, line, JSON_COMPACT);
    buf_add_char(out, '\n');
    json_decref(line);
}

static void set_flag(json_t *line, const char *key, bool is_true)
{
    if (is_true)
        json_object_set_new(line, key, json_true());
}

void found_wait_format(const struct found_wait *wait, struct buf *out)
{
    json_t *frames = json_array();
    VEC_EACH (name, &wait->kernel_frames)
        json_array_append_new(frames, json_name(*name));
    json_t *line =
        json_pack("{so si si so so}", "time_ns", json_wide(wait->time_ns), "pid", wait->pid, "tid",
                  wait->tid, "state", json_name((char[]){wait->state, '\0'}), "kernel", frames);
    if (wait->syscall != NO_SYSCALL) {
        json_t *arguments = json_array();
        for (size_t i = 0; i < SYSCALL_ARGUMENTS; i++)
            json_array_append_new(arguments, json_wide(wait->arguments[i]));
        json_object_set_new(line, "syscall", json_integer(wait->syscall));
        json_object_set_new(line, "arguments", arguments);
    }
    if (wait->pc) {
        json_object_set_new(line, "sp", json_wide(wait->sp));
        json_object_set_new(line, "pc", json_wide(wait->pc));
    }
    if (wait->dump.size) {
        AUTO(buf_deinit) struct buf hex = {0};
        text_add_hex_bytes(&hex, (const uint8_t *)wait->dump.data, wait->dump.size);
        json_object_set_new(line, "stack", json_string_nocheck(buf_string(&hex)));
    }
    set_flag(line, "stack_cut", wait->dump_is_cut);
    set_flag(line, "is_32_bit", wait->is_32_bit);
    set_flag(line, "kernel_denied", wait->lacks & LACKS_KERNEL_ACCESS);
    set_flag(line, "user_denied", wait->lacks & LACKS_USER_ACCESS);
    add_line(line, out);
}

void unread_waits_format(uint64_t threads, struct buf *out)
{
    add_line(json_pack("{so}", "unread_threads", json_count(threads)), out);
}

static void parse_dump(const char *hex, struct buf *dump)
{
    size_t capacity = min_u64(strlen(hex) / 2, MAX_RECORD_BYTES), size = 0;
    if (capacity && text_parse_hex_bytes(hex, (uint8_t *)buf_room(dump, capacity), capacity, &size))
        dump->size = size;
}

bool found_wait_parse(const char *line, struct found_wait *wait, uint64_t *unread_threads)
{
    AUTO_JSON json_t *entry = json_loads(line, 0, NULL);
    *unread_threads += json_get_u64(entry, "unread_threads", 0);
    *wait = (struct found_wait){
        .time_ns = json_get_u64(entry, "time_ns", 0),
        .pid = json_get_i32(entry, "pid", 0),
        .tid = json_get_i32(entry, "tid", 0),
        .state = *json_get_string(entry, "state", ""),
        .is_32_bit = json_get_bool(entry, "is_32_bit"),
        .syscall = json_get_i32(entry, "syscall", NO_SYSCALL),
        .sp = json_get_u64(entry, "sp", 0),
        .pc = json_get_u64(entry, "pc", 0),
        .dump_is_cut = json_get_bool(entry, "stack_cut"),
        .lacks = (json_get_bool(entry, "kernel_denied") ? LACKS_KERNEL_ACCESS : 0) |
                 (json_get_bool(entry, "user_denied") ? LACKS_USER_ACCESS : 0)};
    if (wait->pid <= 0 || wait->tid <= 0)
        return false;
    const json_t *arguments = json_object_get(entry, "arguments"),
                 *frames = json_object_get(entry, "kernel");
    for (size_t i = 0; i < SYSCALL_ARGUMENTS; i++)
        wait->arguments[i] = json_as_u64(json_array_get(arguments, i), 0);
    for (size_t i = 0; i < min_u64(json_array_size(frames), MAX_KERNEL_FRAMES); i++) {
        const char *name = json_string_value(json_array_get(frames, i));
        if (name && *name)
            vec_push(&wait->kernel_frames, must_strdup(name));
    }
    parse_dump(json_get_string(entry, "stack", ""), &wait->dump);
    return true;
}

void found_wait_deinit(struct found_wait *wait)
{
    string_vec_deinit(&wait->kernel_frames);
    buf_deinit(&wait->dump);
}
