#include "recorder/keeper/keeper.h"

#include "common/file.h"
#include "common/parallel.h"
#include "common/text.h"
#include "format/layout.h"
#include "format/segments.h"
#include "recorder/drain.h"
#include "recorder/keeper/copier.h"
#include "recorder/keeper/jit_files.h"
#include "recorder/sharing.h"
#include "recorder/sideband.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* It stops copying a little before it would be killed, to list what is left. */
#define FINISH_NS (750 * NS_PER_MS)

enum {
    STOP_MS = 950,
    MOVE_MS = 5000,
    ALWAYS_ON_HZ = 99,
    NICENESS = 10,
    LOWEST_BEST_EFFORT_IO = 2 << 13 | 7
};

/* The answer to one is its number. */
struct request {
    uint8_t number;
    char segment[SEGMENT_NAME_BYTES]; /* to go on in; or empty */
};

/* A process of the snapshot, whose files are not worth keeping until it runs. */
struct idle_process {
    int32_t pid;
    uint64_t cpu_ns;
    uint64_t begin, end; /* its records in tasks.trace */
};

struct follower {
    const struct record_options *options;
    const struct plan *plan;
    struct allowance *allowance;
    int dir_fd, tasks_fd;
    int folder_fd, previous_fd; /* of segments, and the last one; or -1 */
    uint64_t segment_ns;        /* when we came to this one */
    struct map64 idle_before;   /* a pid's place in the next */
    u64_vec idle_cpu_ns;
    bool trusts_build_ids;
    struct copier copier;
    struct jit_files jit;
    VEC(struct position {
        uint64_t inode;
        uint64_t offset;
    }) positions; /* by CPU */
    VEC(struct idle_process) idle_processes;
};

uint64_t keeper_interval_ns(const struct record_options *options, size_t cpu_count)
{
    /* At such a rate, these wake-ups would cost several times what the samples do. */
    bool is_always_on =
        record_options_rotate(options) && options->frequency && options->frequency <= ALWAYS_ON_HZ;
    if (is_always_on || (options->keep == KEEP_NONE && !record_options_unwind(options)))
        return DRAIN_INTERVAL_NS;
    return min_u64(DRAIN_INTERVAL_NS, max_u64(25 * NS_PER_MS, cpu_count * NS_PER_MS / 4));
}

static uint64_t cpu_time_of(int32_t pid)
{
    clockid_t clock;
    return clock_getcpuclockid(pid, &clock) == 0 ? clock_now_ns(clock) : 0;
}

/* They may not grow again, or their process may have ended while we were in the last segment. */
static void inherit_logs(const struct follower *follower, int32_t pid)
{
    AUTO_FREE char *map = must_asprintf(JIT_MAP_FILE, pid),
                   *dump = must_asprintf(JIT_DUMP_FILE, pid);
    share_link(follower->previous_fd, map, follower->dir_fd, map);
    share_link(follower->previous_fd, dump, follower->dir_fd, dump);
}

static void keep_map(struct follower *follower, const struct map_record *map, uint64_t time_ns)
{
    bool may_hold_jit = map_may_hold_jit(map->path);
    if (map_is_jit_dump(map->path))
        jit_files_add_dump(&follower->jit, map, time_ns);
    else if (map_path_is_file(map->path))
        may_hold_jit |= !copier_offer(&follower->copier, map, time_ns);
    may_hold_jit |= follower->options->runtimes && runtimes_of_file(map->path);
    if (may_hold_jit && follower->previous_fd >= 0 && time_ns < follower->segment_ns)
        inherit_logs(follower, map->pid);
    if (may_hold_jit)
        jit_files_watch(&follower->jit, map, time_ns);
}

static bool keep_record(void *context, const struct side_record *side, uint64_t offset, size_t size)
{
    (void)offset, (void)size;
    struct follower *follower = context;
    bool is_map = side->type == PERF_RECORD_MMAP || side->type == PERF_RECORD_MMAP2;
    if (is_map && (side->map.protection & PROT_EXEC))
        keep_map(follower, &side->map, side->origin.time_ns);
    else if (side->type == PERF_RECORD_FORK && side->task.pid == side->task.tid)
        jit_files_note_fork(&follower->jit, &side->task, side->origin.time_ns);
    else if (side->type == PERF_RECORD_EXIT && side->task.pid == side->task.tid)
        jit_files_note_exit(&follower->jit, side->task.pid);
    return !copier_is_out_of_time(&follower->copier);
}

/* A process may have run since a later segment began, so only one that was idle before still is. */
static uint64_t idle_cpu_ns(const struct follower *follower, int32_t pid)
{
    if (!follower->segment_ns)
        return cpu_time_of(pid);
    uint32_t place = map64_get(&follower->idle_before, (uint32_t)pid);
    return place == NO_ID ? UINT64_MAX : follower->idle_cpu_ns.items[place];
}

static bool add_idle_process(void *context, const struct side_record *side, uint64_t offset,
                             size_t size)
{
    struct follower *follower = context;
    if (!follower->idle_processes.count ||
        vec_last(&follower->idle_processes)->pid != side->map.pid)
        vec_push(
            &follower->idle_processes,
            (struct idle_process){side->map.pid, idle_cpu_ns(follower, side->map.pid), offset, 0});
    vec_last(&follower->idle_processes)->end = offset + size;
    return true;
}

static void keep_maps(struct follower *follower, int fd, uint64_t *offset, uint64_t end)
{
    struct sideband_reader reader = {.trusts_build_ids =
                                         follower->trusts_build_ids || fd == follower->tasks_fd,
                                     .wants_only_maps = fd == follower->tasks_fd,
                                     .visit = keep_record,
                                     .context = follower};
    if (!copier_is_out_of_time(&follower->copier))
        sideband_read_fd(&reader, fd, offset, end);
}

static void keep_awakened(struct follower *follower)
{
    size_t kept = 0;
    VEC_EACH (process, &follower->idle_processes) {
        if (follower->options->keep == KEEP_AUTO && cpu_time_of(process->pid) == process->cpu_ns)
            follower->idle_processes.items[kept++] = *process;
        else
            keep_maps(follower, follower->tasks_fd, &process->begin, process->end);
    }
    follower->idle_processes.count = kept;
}

static void read_sideband(struct follower *follower)
{
    vec_extend(&follower->positions, follower->plan->cpus.count);
    for (size_t i = 0; i < follower->positions.count; i++) {
        struct position *position = &follower->positions.items[i];
        AUTO_FREE char *name =
            must_asprintf(CPU_FILE, follower->plan->cpus.items[i].place.cpu, FILE_SIDEBAND);
        struct stat status;
        if (fstatat(follower->dir_fd, name, &status, 0) < 0 ||
            (status.st_ino == position->inode && (uint64_t)status.st_size == position->offset))
            continue;
        AUTO_CLOSE int fd = file_open_regular(follower->dir_fd, name, &status);
        if (position->inode &&
            (status.st_ino != position->inode ||
             (uint64_t)status.st_size < position->offset)) { /* a new generation */
            AUTO_FREE char *old_name = must_asprintf("%s" OLD_SUFFIX, name);
            AUTO_CLOSE int old_fd = openat(follower->dir_fd, old_name, O_RDONLY | O_CLOEXEC);
            keep_maps(follower, old_fd, &position->offset, UINT64_MAX);
            position->offset = 0;
        }
        position->inode = status.st_ino;
        keep_maps(follower, fd, &position->offset, UINT64_MAX);
    }
}

static bool read_features(struct follower *follower)
{
    AUTO_FREE char *path = must_asprintf("/proc/self/fd/%d/" FILE_FEATURES, follower->dir_fd);
    AUTO(buf_deinit) struct buf text = {0};
    AUTO(features_deinit) struct features features = {0};
    if (failed(file_read(path, MAX_METADATA_BYTES, &text)) ||
        failed(features_parse(&text, &features)))
        return false;
    follower->trusts_build_ids = features.has_build_id_maps;
    copier_init(&follower->copier, follower->options, follower->dir_fd,
                features.wall_ns - features.clock_ns);
    follower->copier.allowance = follower->allowance;
    if (follower->folder_fd >= 0)
        follower->copier.shared_fd = file_open_parent(follower->folder_fd, DIR_SHARED "/", true);
    jit_files_init(&follower->jit, &follower->copier, features.wall_ns);
    return true;
}

static void read_snapshot(struct follower *follower)
{
    follower->tasks_fd = openat(follower->dir_fd, FILE_TASKS, O_RDONLY | O_CLOEXEC);
    /* A command's first snapshot is of the recorder itself, about to exec. */
    if (follower->options->target.kind != TARGET_COMMAND || follower->segment_ns)
        sideband_read_fd(&(struct sideband_reader){.trusts_build_ids = true,
                                                   .wants_only_maps = true,
                                                   .visit = add_idle_process,
                                                   .context = follower},
                         follower->tasks_fd, &(uint64_t){0}, UINT64_MAX);
}

static int open_segment(const struct follower *follower, const char *name)
{
    return openat(follower->folder_fd, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

static void move_on(struct follower *follower, const char *segment)
{
    close_pointee(&follower->previous_fd);
    close_pointee(&follower->tasks_fd);
    follower->previous_fd = follower->dir_fd;
    follower->dir_fd = open_segment(follower, segment);
    copier_move_on(&follower->copier, follower->dir_fd, clock_now_ns(CLOCK_MONOTONIC) + FINISH_NS);
    follower->segment_ns = clock_now_ns(CLOCK_REALTIME) - follower->copier.wall_offset_ns;
    VEC_EACH (process, &follower->jit.processes)
        inherit_logs(follower, process->pid);
    map64_deinit(&follower->idle_before);
    follower->idle_cpu_ns.count = 0;
    VEC_EACH (process, &follower->idle_processes) {
        map64_set(&follower->idle_before, (uint32_t)process->pid,
                  (uint32_t)follower->idle_cpu_ns.count);
        vec_push(&follower->idle_cpu_ns, process->cpu_ns);
    }
    follower->idle_processes.count = follower->positions.count = 0;
    read_snapshot(follower);
}

static bool receive(int channel, struct request *request)
{
    return TEMP_FAILURE_RETRY(recv(channel, request, sizeof(*request), MSG_WAITALL)) ==
           sizeof(*request);
}

static void follow(struct follower *follower, int channel)
{
    uint64_t wake_at_ns = 0,
             interval_ns = keeper_interval_ns(follower->options, follower->plan->cpus.count);
    read_snapshot(follower);
    struct request request = {0};
    for (bool is_last = false, is_busy = true, owes_answer = false; !is_last;) {
        bool wants_all = poll(&(struct pollfd){.fd = channel, .events = POLLIN}, 1,
                              is_busy ? 0 : (int)(interval_ns / NS_PER_MS)) > 0;
        is_last = wants_all && !receive(channel, &request);
        uint64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);
        if (is_last)
            follower->copier.deadline_ns = now_ns + FINISH_NS;
        read_sideband(follower);
        if (wants_all || now_ns >= wake_at_ns) {
            keep_awakened(follower);
            /* Looking costs a microsecond or two each, which must stay a small share. */
            wake_at_ns = now_ns + follower->idle_processes.count * NS_PER_MS / 4;
        }
        jit_files_poll(&follower->jit, wants_all);
        is_busy = copier_work(&follower->copier);
        owes_answer |= wants_all && !is_last;
        if (wants_all && !is_last && *request.segment) {
            move_on(follower, request.segment);
            wake_at_ns = 0;
            is_busy = true;
        }
        if (owes_answer && !copier_has_waiting_logs(&follower->copier)) {
            send(channel, &request.number, 1, MSG_NOSIGNAL | MSG_DONTWAIT);
            owes_answer = false;
        }
    }
    while (copier_work(&follower->copier))
        continue;
}

void keeper_work(const struct keeper_task *task)
{
    /* On Linux, both are the calling thread's own. */
    setpriority(PRIO_PROCESS, 0, getpriority(PRIO_PROCESS, 0) + NICENESS);
    syscall(SYS_ioprio_set, 1, 0, LOWEST_BEST_EFFORT_IO);
    struct follower follower = {.options = task->options,
                                .plan = task->plan,
                                .allowance = task->allowance,
                                .dir_fd = task->dir_fd,
                                .tasks_fd = -1,
                                .folder_fd = -1,
                                .previous_fd = -1};
    struct request first;
    if (!receive(task->channel, &first))
        return;
    if (*first.segment) {
        follower.folder_fd = task->dir_fd;
        follower.dir_fd = open_segment(&follower, first.segment);
    }
    if (read_features(&follower)) {
        follow(&follower, task->channel);
        jit_files_deinit(&follower.jit);
        copier_deinit(&follower.copier);
    }
    vec_deinit(&follower.positions);
    vec_deinit(&follower.idle_processes);
    map64_deinit(&follower.idle_before);
    vec_deinit(&follower.idle_cpu_ns);
    close_pointee(&follower.tasks_fd);
    close_pointee(&follower.previous_fd);
    if (follower.folder_fd >= 0)
        close_pointee(&follower.dir_fd);
}

static void *work_as_thread(void *argument)
{
    struct keeper *keeper = argument;
    pthread_setname_np(pthread_self(), KEEPER_NAME);
    keeper_work(&keeper->task);
    shutdown(keeper->task.channel, SHUT_RDWR);
    keeper->cpu_ns = clock_now_ns(CLOCK_THREAD_CPUTIME_ID);
    return NULL;
}

static bool start_thread(struct keeper *keeper)
{
    return !failed(thread_start(&keeper->thread, work_as_thread, keeper));
}

/* A thread cannot be killed, but it keeps its own deadline unless a file system hangs. */
static bool join_thread(struct keeper *keeper, bool has_ended)
{
    (void)has_ended;
    pthread_join(keeper->thread, NULL);
    return true;
}

const struct keeper_runner keeper_as_thread = {start_thread, join_thread};

void keeper_start(struct keeper *keeper, const struct keeper_runner *runner,
                  const struct record_options *options, const struct plan *plan,
                  const struct sink *sink)
{
    int ends[2];
    if (options->keep == KEEP_NONE || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return;
    *keeper = (struct keeper){.task = {options, plan, sink->allowance, sink->dir_fd, ends[1]},
                              .channel = ends[0]};
    if (runner->start(keeper)) {
        keeper->runner = runner;
        return;
    }
    close(ends[0]);
    close(ends[1]);
}

static void send_request(const struct keeper *keeper, const char *segment)
{
    struct request request = {.number = keeper->request_count};
    memcpy(request.segment, segment, strlen(segment));
    send(keeper->channel, &request, sizeof(request), MSG_NOSIGNAL | MSG_DONTWAIT);
}

void keeper_begin(const struct keeper *keeper, const char *segment)
{
    if (keeper->runner)
        send_request(keeper, segment);
}

static bool ask(struct keeper *keeper, const char *segment, int wait_ms)
{
    if (!keeper->runner)
        return true;
    /* Requests are numbered, as the answer to an earlier one may come late. */
    uint8_t request = ++keeper->request_count, answer;
    send_request(keeper, segment);
    while (poll(&(struct pollfd){.fd = keeper->channel, .events = POLLIN}, 1, wait_ms) > 0 &&
           read(keeper->channel, &answer, 1) == 1)
        if (answer == request)
            return true;
    return false;
}

bool keeper_copy_logs(struct keeper *keeper)
{
    return ask(keeper, "", STOP_MS);
}

bool keeper_move_on(struct keeper *keeper, const char *segment)
{
    return ask(keeper, segment, MOVE_MS);
}

void keeper_hurry(const struct keeper *keeper)
{
    if (keeper->runner)
        shutdown(keeper->channel, SHUT_WR);
}

bool keeper_stop(struct keeper *keeper)
{
    if (!keeper->runner)
        return true;
    keeper_hurry(keeper);
    bool has_ended =
        poll(&(struct pollfd){.fd = keeper->channel, .events = POLLRDHUP}, 1, STOP_MS) > 0;
    bool has_finished = keeper->runner->end(keeper, has_ended);
    close_pointee(&keeper->channel);
    close_pointee(&keeper->task.channel);
    keeper->runner = NULL;
    return has_finished;
}
