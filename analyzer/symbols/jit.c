#include "analyzer/symbols/jit.h"

#include "common/file.h"
#include "common/sort.h"
#include "common/text.h"

#include <fcntl.h>

/* A runtime may log code a little after it has begun to run. */
#define LOGGING_DELAY_NS NS_PER_SECOND
#define DUMP_MAGIC 0x4a695444

enum { OFFSET_BITS = 18, NAME_BITS = 23 }; /* of a frame's offset; the pid is above them */
enum { DUMP_LOAD = 0, DUMP_MOVE = 1, DUMP_HAS_CPU_TIMESTAMPS = 1 };

/* Only code that replaces other code needs a new version. */
static void add_code(struct jit_code *code, uint64_t start, uint64_t size, uint32_t name,
                     uint64_t time_ns)
{
    if (!size || start + size < start || name >> NAME_BITS)
        return;
    if (!code->versions.count)
        vec_push(&code->versions, (struct jit_version){0});
    const struct jit_version *last = vec_last(&code->versions);
    if (time_ns > last->since_ns && map_tree_latest_in(last->tree, start, start + size))
        vec_push(&code->versions, (struct jit_version){time_ns, map_tree_retain(last->tree)});
    struct map_tree **tree = &vec_last(&code->versions)->tree;
    *tree = map_tree_insert(*tree, &(struct map){start, start + size, -start, max_u64(time_ns, 1),
                                                 name, MAP_OF_MEMORY});
}

/* "START SIZE NAME", in hex. */
void jit_parse_map(struct jit_code *code, char *text)
{
    text += strspn(text, "\xef\xbb\xbf");
    for (const char *line; (line = text_next_line(&text));) {
        uint64_t numbers[2];
        size_t count = 0;
        for (;
             count < 2 && text_take_hex(&line, &numbers[count]) && (*line == ' ' || *line == '\t');
             count++)
            line += strspn(line, " \t");
        if (count == 2)
            add_code(code, numbers[0], numbers[1], intern_string(&code->names, line), 0);
    }
}

void jit_parse_dump(struct jit_code *code, const struct buf *bytes, bool use_times)
{
    struct cursor rest = cursor_over(bytes->data, bytes->size, false), header = rest;
    uint32_t magic = cursor_u32(&header);
    rest.swapped = header.swapped = magic != DUMP_MAGIC;
    cursor_u32(&header); /* the version */
    cursor_take(&rest, cursor_u32(&header));
    cursor_take(&header, 20); /* the machine, padding, the pid and a time */
    use_times &= !(cursor_u64(&header) & DUMP_HAS_CPU_TIMESTAMPS);
    AUTO(map64_deinit) struct map64 names = {0}; /* by the runtime's number for the code */
    while (rest.left && (magic == DUMP_MAGIC || __builtin_bswap32(magic) == DUMP_MAGIC)) {
        uint32_t kind = cursor_u32(&rest);
        struct cursor body = cursor_slice(&rest, (uint64_t)cursor_u32(&rest) - 8);
        uint64_t time_ns = cursor_u64(&body);
        cursor_take(&body, kind == DUMP_MOVE ? 24 : 16); /* pid, tid, vma; and where it was */
        uint64_t start = cursor_u64(&body), size = cursor_u64(&body), index = cursor_u64(&body);
        const char *name = kind == DUMP_LOAD ? cursor_string(&body) : "";
        if (*name)
            map64_set(&names, index, intern_string(&code->names, name));
        if (!body.overrun && (*name || kind == DUMP_MOVE))
            add_code(code, start, size, map64_get(&names, index), use_times ? time_ns : 0);
    }
}

static bool load_stored(const struct jit *jit, const char *name, struct buf *bytes, char **source)
{
    const struct store *store = jit->recording->store;
    bool is_there = store && !failed(store_load(store, name, MAX_JIT_BYTES, bytes));
    *source = is_there ? must_strdup(name) : NULL;
    return is_there;
}

/*
 * A file that is still where the runtime wrote it. PIDs are reused, so unless --symfs vouches for
 * it, it must be on the recorded host, and neither older than the process nor made after the
 * recording.
 */
static bool load_in_place(const struct jit *jit, const char *path, int32_t pid, struct buf *bytes,
                          char **source)
{
    const struct recording *recording = jit->recording;
    const struct features *features = &recording->features;
    AUTO_FREE char *full = must_asprintf("%s%s", jit->symfs ? jit->symfs : "", path);
    struct stat status;
    AUTO_CLOSE int fd = file_open_regular(AT_FDCWD, full, &status);
    if (fd < 0 || (uint64_t)status.st_size > MAX_JIT_BYTES)
        return false;
    const struct thread *leader = machine_thread(jit->machine, pid, UINT64_MAX);
    uint64_t born_wall_ns = leader && leader->since_ns && features->wall_ns
                                ? features->wall_ns + leader->since_ns - features->clock_ns
                                : 0;
    struct statx birth;
    bool is_too_new =
        statx(fd, "", AT_EMPTY_PATH, STATX_BTIME, &birth) == 0 && (birth.stx_mask & STATX_BTIME) &&
        (uint64_t)birth.stx_btime.tv_sec > recording->written_wall_ns / NS_PER_SECOND + 3600;
    if (!jit->symfs &&
        (recording->is_archive || !features_are_of_this_host(features) || is_too_new ||
         timespec_ns(status.st_mtim) + NS_PER_SECOND / 10 < born_wall_ns))
        return false;
    int64_t got =
        read_fully_at(fd, buf_room(bytes, (size_t)status.st_size), (size_t)status.st_size, 0);
    bytes->size = got > 0 ? (size_t)got : 0;
    *source = must_strdup(full);
    return true;
}

static void load(const struct jit *jit, struct jit_code *code)
{
    AUTO(buf_deinit) struct buf bytes = {0};
    AUTO_FREE char *dump_name = must_asprintf(JIT_DUMP_FILE, code->pid),
                   *map_name = must_asprintf(JIT_MAP_FILE, code->pid);
    AUTO_FREE char *map_path = must_asprintf("/tmp/perf-%d.map", code->pid);
    uint32_t dump = map64_get(&jit->machine->jit_dumps, (uint32_t)code->pid);
    const char *clock = jit->recording->features.clock;
    if (load_stored(jit, dump_name, &bytes, &code->source) ||
        (dump != NO_ID && load_in_place(jit, jit->machine->objects.items[dump].path, code->pid,
                                        &bytes, &code->source)))
        jit_parse_dump(code, &bytes, clock && !strcmp(clock, "monotonic"));
    code->is_dump = code->versions.count;
    if (code->is_dump)
        return;
    free(code->source);
    bytes.size = 0;
    if (load_stored(jit, map_name, &bytes, &code->source) ||
        load_in_place(jit, map_path, code->pid, &bytes, &code->source))
        jit_parse_map(code, buf_string(&bytes));
}

const struct jit_code *jit_code_of(struct jit *jit, int32_t pid)
{
    pthread_mutex_lock(&jit->lock);
    uint32_t number = map64_number(&jit->numbers, (uint32_t)pid);
    if (number >= jit->processes.count) {
        vec_push(&jit->processes, must_calloc(1, sizeof(struct jit_code)));
        jit->processes.items[number]->pid = pid;
        if (pid > 0 && pid <= MAX_PID)
            load(jit, jit->processes.items[number]);
    }
    const struct jit_code *code = jit->processes.items[number];
    pthread_mutex_unlock(&jit->lock);
    return code;
}

bool jit_code_find(const struct jit_code *code, uint64_t address, uint64_t time_ns,
                   uint64_t *frame_offset)
{
    size_t begun = vec_count_up_to(&code->versions, time_ns);
    const struct map *map =
        begun ? map_tree_find(code->versions.items[begun - 1].tree, address) : NULL;
    if (!map || map->seen_ns - min_u64(map->seen_ns, LOGGING_DELAY_NS) > time_ns)
        return false;
    *frame_offset = ((uint64_t)code->pid << NAME_BITS | map->object) << OFFSET_BITS |
                    min_u64(address + map->bias, (1 << OFFSET_BITS) - 1);
    return true;
}

const char *jit_name_of(struct jit *jit, uint64_t frame_offset, uint64_t *offset)
{
    *offset = frame_offset & ((1 << OFFSET_BITS) - 1);
    const struct jit_code *code =
        jit_code_of(jit, (int32_t)(frame_offset >> (OFFSET_BITS + NAME_BITS)));
    return intern_text(&code->names, frame_offset >> OFFSET_BITS & ((1 << NAME_BITS) - 1));
}

void jit_code_deinit(struct jit_code *code)
{
    VEC_EACH (version, &code->versions)
        map_tree_release(version->tree);
    vec_deinit(&code->versions);
    intern_deinit(&code->names);
    free(code->source);
}

void jit_deinit(struct jit *jit)
{
    VEC_EACH (code, &jit->processes) {
        jit_code_deinit(*code);
        free(*code);
    }
    vec_deinit(&jit->processes);
    map64_deinit(&jit->numbers);
}
