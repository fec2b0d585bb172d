#include "analyzer/symbols/jit_loader.h"

#include "analyzer/symbols/jit_index.h"
#include "common/file.h"
#include "common/proc.h"
#include "common/text.h"
#include "format/jit_log.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>

/* One log that is being looked for. */
struct search {
    const struct jit *jit;
    struct jit_code *code;
    struct jit_process *process;
    struct jit_file *file;
    struct buf bytes;
    struct blob large; /* in place of `bytes` */
};

static void search_deinit(struct search *search)
{
    buf_deinit(&search->bytes);
    blob_deinit(&search->large);
}

static bool is_for_dump(const struct search *search)
{
    return search->file == &search->process->dump;
}

static void complain(struct jit_code *code, const char *path, const char *reason, const char *fix)
{
    if (!code->complaint)
        code->complaint = must_asprintf("%s is not used, as %s; %s", path, reason, fix);
}

static void complain_of_size(const struct search *search, const char *path)
{
    AUTO_FREE char *fix = must_asprintf(
        "put its end (tail -c 1G) at DIR" JIT_MAP_PATH ", and give --symfs DIR", search->code->pid);
    complain(search->code, path, jit_log_reason(JIT_LOG_OVERSIZED),
             is_for_dump(search) ? "have the runtime write a perf map, which is much smaller"
                                 : fix);
}

static bool load_stored(struct search *search, const char *name)
{
    const struct recording *recording = search->jit->recording;
    AUTO(blob_deinit) struct blob blob = {0};
    if (!recording->store || failed(store_find(recording->store, name, &blob)))
        return false;
    if (blob.size_bytes > MAX_JIT_BYTES)
        complain_of_size(search, name);
    else if (blob.size_bytes > MAX_WHOLE_JIT_BYTES)
        search->large = blob_copy(&blob);
    return search->large.size_bytes || !failed(blob_load(&blob, MAX_JIT_BYTES, &search->bytes));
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
static enum jit_log_verdict judge(const struct search *search, const struct stat *status,
                                  uint64_t mapped_inode)
{
    const struct jit *jit = search->jit;
    int32_t pid = search->code->pid;
    const struct recording *recording = jit->recording;
    const struct features *features = &recording->features;
    const struct thread *leader = machine_thread(jit->machine, pid, search->process->until_ns - 1);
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
static bool load_in_place(struct search *search, const char *path, uint64_t mapped_inode)
{
    const struct jit *jit = search->jit;
    struct jit_code *code = search->code;
    struct jit_file *file = search->file;
    AUTO_FREE char *full = must_asprintf("%s%s", jit->symfs ? jit->symfs : "", path);
    struct stat named;
    if (lstat(full, &named) < 0 || (!jit->symfs && !may_be_of_recording(jit->recording, full)))
        return false;
    enum jit_log_verdict verdict =
        jit->symfs ? JIT_LOG_USABLE : judge(search, &named, mapped_inode);
    AUTO_CLOSE int fd = file_open_regular(AT_FDCWD, full, &file->status);
    int errnum = errno;
    static const char vouch[] = "if you trust it to be the right one, give --symfs /";
    if (verdict == JIT_LOG_STALE || verdict == JIT_LOG_FOREIGN) {
        complain(code, full, jit_log_reason(verdict), vouch);
    } else if (fd < 0) {
        if (errnum == EACCES)
            complain(code, full, "you may not read it", "run as its owner");
    } else if (!jit->symfs &&
               (named.st_ino != file->status.st_ino || named.st_dev != file->status.st_dev)) {
        complain(code, full, "it is a link", vouch);
    } else if ((uint64_t)file->status.st_size > MAX_JIT_BYTES) {
        complain_of_size(search, full);
    } else if ((uint64_t)file->status.st_size > MAX_WHOLE_JIT_BYTES) {
        blob_add_extent(&search->large, fd, 0, (uint64_t)file->status.st_size);
        fd = -1; /* the index takes it over */
        file->path = must_strdup(full);
    } else {
        read_whole(fd, &file->status, &search->bytes);
        file->path = must_strdup(full);
    }
    return file->path;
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

static void parse(struct search *search)
{
    struct jit_code *code = search->code;
    struct jit_file *file = search->file;
    const char *clock = search->jit->recording->features.clock;
    const struct jit_index_options options = {
        is_for_dump(search), clock && !strcmp(clock, "monotonic"), search->process->runtimes,
        recording_temporary_folder(search->jit->recording)};
    if (search->large.size_bytes) {
        file->index = jit_index_create(&search->large, file->path ? search->large.fd : -1, options,
                                       &file->log);
        code->excerpts = code->excerpts ? code->excerpts : must_calloc(1, sizeof(*code->excerpts));
    } else if (options.is_dump) {
        jit_parse_dump(&file->log, &code->entries, &search->bytes, options.runtimes,
                       options.use_times);
    } else {
        jit_parse_map(&file->log, &code->entries, buf_string(&search->bytes), options.runtimes);
    }
    code->has_log |= file->log.versions.count > 0;
    if (!is_for_dump(search) && (search->bytes.size || file->index) && !file->log.versions.count)
        complain(code, file->path ? file->path : file->name,
                 "it has no line like '7f0000001000 40 name'",
                 "it must be plain text, with an address and a size in hex on each line");
}

/* The logs of a process whose PID was taken over have the time of that in their names. */
static bool load_set_aside(struct search *search, const char *name)
{
    AUTO_FREE char *own_name = must_asprintf(JIT_EARLIER_FILE, name, search->process->until_ns);
    if (search->process->until_ns == UINT64_MAX || !load_stored(search, own_name))
        return false;
    search->file->name = must_strdup(own_name);
    parse(search);
    return true;
}

/* A process in a container writes to its own /tmp, under the PID that it has there. */
static char *path_of_map(const struct jit *jit, int32_t pid)
{
    if (jit->recording->is_live && !jit->symfs) {
        int own_pid = (int)proc_status_number(pid, "NSpid", pid);
        AUTO_FREE char *tmp = proc_path(pid, "root/tmp");
        struct stat theirs, ours;
        if (lstat(tmp, &theirs) == 0 && S_ISDIR(theirs.st_mode) && stat("/tmp", &ours) == 0 &&
            (own_pid != pid || theirs.st_dev != ours.st_dev || theirs.st_ino != ours.st_ino))
            return proc_path(pid, "root" JIT_MAP_PATH, own_pid);
    }
    return must_asprintf(JIT_MAP_PATH, pid);
}

static void load_latest(struct search *search, const char *name)
{
    const struct machine *machine = search->jit->machine;
    uint32_t id = map64_get(&machine->jit_dumps, (uint32_t)search->code->pid);
    const struct object *dump = id == NO_ID ? NULL : &machine->objects.items[id];
    AUTO_FREE char *map_path = path_of_map(search->jit, search->code->pid);
    search->file->name = must_strdup(name);
    if (load_stored(search, name) ||
        (is_for_dump(search) ? dump && load_in_place(search, dump->path, dump->key.inode)
                             : load_in_place(search, map_path, 0)))
        parse(search);
    complain_if_not_kept(search->jit, search->code, name);
}

static void list_processes(const struct machine *machine, struct jit_code *code)
{
    vec_push(&code->processes, (struct jit_process){.until_ns = UINT64_MAX});
    const struct task_id *task = machine_task(machine, code->pid);
    VEC_EACH (image, &task->images) {
        const struct lineage *lineage = &image->group->lineage;
        if (lineage->parent_pid && image != task->images.items) {
            vec_last(&code->processes)->until_ns = image->since_ns;
            vec_push(&code->processes,
                     (struct jit_process){.since_ns = image->since_ns, .until_ns = UINT64_MAX});
        }
        vec_last(&code->processes)->runtimes |= lineage->runtimes;
        vec_last(&code->processes)->may_generate_code |= image->group->may_generate_code;
    }
}

/* Each process writes over the logs of the one before, so those with plain names are the last's. */
void jit_load(const struct jit *jit, struct jit_code *code)
{
    list_processes(jit->machine, code);
    if (code->pid <= 0 || code->pid > MAX_PID)
        return;
    AUTO_FREE char *dump_name = must_asprintf(JIT_DUMP_FILE, code->pid),
                   *map_name = must_asprintf(JIT_MAP_FILE, code->pid);
    struct jit_process *writer = NULL;
    VEC_EACH (process, &code->processes) {
        AUTO(search_deinit)
        struct search dump = {jit, code, process, &process->dump, {0}, {0}},
                      map = {jit, code, process, &process->map, {0}, {0}};
        bool has_dump = load_set_aside(&dump, dump_name), has_map = load_set_aside(&map, map_name);
        if (has_dump || has_map)
            writer = NULL;
        else if (process->may_generate_code || !writer || !writer->may_generate_code)
            writer = process;
    }
    if (!writer)
        return;
    AUTO(search_deinit)
    struct search dump = {jit, code, writer, &writer->dump, {0}, {0}},
                  map = {jit, code, writer, &writer->map, {0}, {0}};
    load_latest(&dump, dump_name);
    load_latest(&map, map_name);
}

struct error *jit_read_file(const struct jit *jit, const struct jit_file *file, struct buf *bytes)
{
    if (!file->path)
        return store_load(jit->recording->store, file->name, MAX_JIT_BYTES, bytes);
    struct stat status;
    AUTO_CLOSE int fd = file_open_regular(AT_FDCWD, file->path, &status);
    if (fd < 0 || status.st_ino != file->status.st_ino || status.st_dev != file->status.st_dev)
        return error_new("%s was replaced while it was being read; try again", file->path);
    read_whole(fd, &file->status, bytes);
    return NULL;
}
