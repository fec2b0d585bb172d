#include "analyzer/symbols/jit.h"

#include "common/file.h"
#include "common/proc.h"
#include "common/sort.h"
#include "common/text.h"
#include "format/jit_log.h"

#include <errno.h>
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

static void complain(struct jit_code *code, const char *path, const char *reason, const char *fix)
{
    if (!code->complaint)
        code->complaint = must_asprintf("%s is not used, as %s; %s", path, reason, fix);
}

static void complain_of_size(struct jit_code *code, const char *path)
{
    AUTO_FREE char *fix = must_asprintf(
        "put its end (tail -c 1G) at DIR" JIT_MAP_PATH ", and give --symfs DIR", code->pid);
    complain(code, path, jit_log_reason(JIT_LOG_OVERSIZED),
             code->is_dump ? "have the runtime write a perf map, which is much smaller" : fix);
}

static bool load_stored(const struct jit *jit, struct jit_code *code, const char *name,
                        struct buf *bytes)
{
    AUTO(blob_deinit) struct blob blob = {0};
    if (!jit->recording->store || failed(store_find(jit->recording->store, name, &blob)))
        return false;
    if (blob.size_bytes > MAX_JIT_BYTES)
        complain_of_size(code, name);
    if (failed(blob_load(&blob, MAX_JIT_BYTES, bytes)))
        return false;
    code->source = must_strdup(name);
    code->is_stored = true;
    return true;
}

/* PIDs are reused, so a file must be on the recorded host, and not made after the recording. */
static bool may_be_of_recording(const struct recording *recording, const char *path)
{
    struct statx birth;
    bool is_too_new =
        statx(AT_FDCWD, path, 0, STATX_BTIME, &birth) == 0 && (birth.stx_mask & STATX_BTIME) &&
        (uint64_t)birth.stx_btime.tv_sec > recording->written_wall_ns / NS_PER_SECOND + 3600;
    return !recording->is_archive && features_are_of_this_host(&recording->features) && !is_too_new;
}

/* A recording does not say whose a process was. /proc does, for as long as it runs. */
static enum jit_log_verdict judge(const struct jit *jit, int32_t pid, const struct stat *status,
                                  uint64_t mapped_inode)
{
    const struct recording *recording = jit->recording;
    const struct features *features = &recording->features;
    const struct thread *leader = machine_thread(jit->machine, pid, UINT64_MAX);
    uint64_t born_wall_ns = leader && leader->since_ns && features->wall_ns
                                ? features->wall_ns + leader->since_ns - features->clock_ns
                                : 0;
    uint64_t running_since_ns = proc_birth_ns(pid, UINT64_MAX);
    int64_t uid = UNKNOWN_UID;
    if (running_since_ns < (recording->is_live ? UINT64_MAX : recording->written_wall_ns))
        uid = proc_status_number(pid, "Uid", UNKNOWN_UID);
    return jit_log_judge(status, status->st_ino == mapped_inode ? status->st_uid : uid,
                         born_wall_ns, &recording->environment);
}

static void read_whole(int fd, const struct stat *status, struct buf *bytes)
{
    size_t size = (size_t)status->st_size;
    int64_t got = read_fully_at(fd, buf_room(bytes, size), size, 0);
    bytes->size += got > 0 ? (size_t)got : 0;
}

/* A file that is still where the runtime wrote it. --symfs vouches for whatever is under it. */
static bool load_in_place(const struct jit *jit, struct jit_code *code, const char *path,
                          uint64_t mapped_inode, struct buf *bytes)
{
    AUTO_FREE char *full = must_asprintf("%s%s", jit->symfs ? jit->symfs : "", path);
    struct stat named;
    if (lstat(full, &named) < 0 || (!jit->symfs && !may_be_of_recording(jit->recording, full)))
        return false;
    enum jit_log_verdict verdict =
        jit->symfs ? JIT_LOG_USABLE : judge(jit, code->pid, &named, mapped_inode);
    AUTO_CLOSE int fd = file_open_regular(AT_FDCWD, full, &code->status);
    int errnum = errno;
    static const char vouch[] = "if you trust it to be the right one, give --symfs /";
    if (verdict == JIT_LOG_STALE || verdict == JIT_LOG_FOREIGN) {
        complain(code, full, jit_log_reason(verdict), vouch);
    } else if (fd < 0) {
        if (errnum == EACCES)
            complain(code, full, "you may not read it", "run as its owner");
    } else if (!jit->symfs &&
               (named.st_ino != code->status.st_ino || named.st_dev != code->status.st_dev)) {
        complain(code, full, "it is a link", vouch);
    } else if ((uint64_t)code->status.st_size > MAX_JIT_BYTES) {
        complain_of_size(code, full);
    } else {
        read_whole(fd, &code->status, bytes);
        code->source = must_strdup(full);
        code->is_stored = false;
    }
    return code->source;
}

static void complain_if_not_kept(const struct jit *jit, struct jit_code *code, const char *name)
{
    for (size_t i = 0; i < json_array_size(jit->recording->missed); i++) {
        const json_t *entry = json_array_get(jit->recording->missed, i);
        const char *path = json_string_value(json_object_get(entry, "path")),
                   *reason = json_string_value(json_object_get(entry, "reason"));
        if (!code->complaint && path && reason && !strcmp(path, name))
            code->complaint = must_asprintf("%s was not kept, as %s; if you have it, put it at its "
                                            "path under a folder, and give that with --symfs",
                                            path_base(name), reason);
    }
}

static void load(const struct jit *jit, struct jit_code *code)
{
    AUTO(buf_deinit) struct buf bytes = {0};
    AUTO_FREE char *dump_name = must_asprintf(JIT_DUMP_FILE, code->pid),
                   *map_name = must_asprintf(JIT_MAP_FILE, code->pid);
    AUTO_FREE char *map_path = must_asprintf(JIT_MAP_PATH, code->pid);
    uint32_t id = map64_get(&jit->machine->jit_dumps, (uint32_t)code->pid);
    const struct object *dump = id == NO_ID ? NULL : &jit->machine->objects.items[id];
    const char *clock = jit->recording->features.clock;
    code->is_dump = true;
    if (load_stored(jit, code, dump_name, &bytes) ||
        (dump && load_in_place(jit, code, dump->path, dump->key.inode, &bytes)))
        jit_parse_dump(code, &bytes, clock && !strcmp(clock, "monotonic"));
    code->is_dump = code->versions.count;
    if (code->is_dump)
        return;
    free(code->source);
    code->source = NULL;
    bytes.size = 0;
    if (load_stored(jit, code, map_name, &bytes) || load_in_place(jit, code, map_path, 0, &bytes))
        jit_parse_map(code, buf_string(&bytes));
    if (code->source && bytes.size && !code->versions.count)
        complain(code, code->source, "it has no line like '7f0000001000 40 name'",
                 "it must be plain text, with an address and a size in hex on each line");
    complain_if_not_kept(jit, code, dump_name);
    complain_if_not_kept(jit, code, map_name);
}

struct error *jit_read_source(const struct jit *jit, const struct jit_code *code, struct buf *bytes)
{
    if (code->is_stored)
        return store_load(jit->recording->store, code->source, MAX_JIT_BYTES, bytes);
    struct stat status;
    AUTO_CLOSE int fd = file_open_regular(AT_FDCWD, code->source, &status);
    if (fd < 0 || status.st_ino != code->status.st_ino || status.st_dev != code->status.st_dev)
        return error_new("%s was replaced while it was being read; try again", code->source);
    read_whole(fd, &code->status, bytes);
    return NULL;
}

void jit_warn(const struct jit *jit, struct warnings *warnings)
{
    const struct jit_code *first = NULL;
    size_t count = 0;
    VEC_EACH (each, &jit->processes) {
        const struct jit_code *code = *each;
        if (!code->complaint || code->versions.count)
            continue;
        first = first && first->pid < code->pid ? first : code;
        count++;
    }
    if (count > 1)
        warn(warnings, "jit-log-unused", "the JIT logs of %zu processes are not used. For one, %s",
             count, first->complaint);
    else if (first)
        warn(warnings, "jit-log-unused", "%s", first->complaint);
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
    free(code->complaint);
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
