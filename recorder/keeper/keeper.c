#include "recorder/keeper/keeper.h"

#include "common/file.h"
#include "common/text.h"
#include "format/layout.h"
#include "recorder/drain.h"
#include "recorder/keeper/jit_files.h"
#include "recorder/keeper/shelf.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

/* It stops copying a little before it would be killed, to list what is left. */
#define FINISH_NS (750 * NS_PER_MS)

enum { STOP_MS = 950, NICENESS = 10, LOWEST_BEST_EFFORT_IO = 2 << 13 | 7 };

/* A process of the snapshot, whose files are not worth keeping until it runs. */
struct sleeper {
    int32_t pid;
    uint64_t cpu_ns;
    uint64_t begin, end; /* its records in tasks.trace */
};

struct follower {
    const struct record_options *options;
    const struct plan *plan;
    struct allowance *allowance;
    int dir_fd, tasks_fd;
    struct record_layout layout;
    bool trusts_build_ids;
    struct shelf shelf;
    struct jit_files jit;
    VEC(struct position {
        uint64_t inode;
        uint64_t offset;
    }) positions; /* by CPU */
    VEC(struct sleeper) sleepers;
    uint8_t bytes[MAX_RECORD_BYTES + 1];
};

uint64_t keeper_interval_ns(const struct record_options *options, size_t cpu_count)
{
    if (options->keep == KEEP_NONE)
        return DRAIN_INTERVAL_NS;
    return min_u64(DRAIN_INTERVAL_NS, max_u64(25 * NS_PER_MS, cpu_count * NS_PER_MS / 4));
}

static uint64_t cpu_time_of(int32_t pid)
{
    clockid_t clock;
    return clock_getcpuclockid(pid, &clock) == 0 ? clock_now_ns(clock) : 0;
}

typedef void (*map_visitor)(struct follower *follower, const struct side_record *side,
                            uint64_t offset, size_t size);

/* Visits the maps of code in a file from `*offset` to `end`, or to its last whole record. */
static void read_maps(struct follower *follower, int fd, uint64_t *offset, uint64_t end,
                      map_visitor visit)
{
    bool trusts_build_ids = follower->trusts_build_ids || fd == follower->tasks_fd;
    for (int64_t got = sizeof(follower->bytes);
         fd >= 0 && got == sizeof(follower->bytes) && !shelf_is_out_of_time(&follower->shelf);) {
        got = read_fully_at(fd, follower->bytes, min_u64(sizeof(follower->bytes), end - *offset),
                            *offset);
        struct cursor rest = cursor_over(follower->bytes, got > 0 ? (size_t)got : 0, false);
        uint64_t start = *offset;
        for (struct record record; cursor_record(&rest, &record); *offset += record.size) {
            struct side_record side;
            bool is_malformed;
            if (record.type == PERF_RECORD_MMAP2 &&
                side_record_decode(&follower->layout, record, trusts_build_ids, &side,
                                   &is_malformed) &&
                (side.map.protection & PROT_EXEC))
                visit(follower, &side, *offset, record.size);
        }
        if (*offset == start)
            return;
    }
}

static void keep_map(struct follower *follower, const struct side_record *side, uint64_t offset,
                     size_t size)
{
    (void)offset, (void)size;
    if (map_is_jit_dump(side->map.path))
        jit_files_add_dump(&follower->jit, &side->map);
    else if (map_path_is_file(side->map.path))
        shelf_offer(&follower->shelf, &side->map, side->origin.time_ns);
    if (map_may_hold_jit(side->map.path))
        jit_files_watch(&follower->jit, side->map.pid);
}

static void add_sleeper(struct follower *follower, const struct side_record *side, uint64_t offset,
                        size_t size)
{
    if (!follower->sleepers.count || vec_last(&follower->sleepers)->pid != side->map.pid)
        vec_push(&follower->sleepers,
                 (struct sleeper){side->map.pid, cpu_time_of(side->map.pid), offset, 0});
    vec_last(&follower->sleepers)->end = offset + size;
}

static void wake_sleepers(struct follower *follower)
{
    size_t kept = 0;
    VEC_EACH (sleeper, &follower->sleepers) {
        if (follower->options->keep == KEEP_AUTO && cpu_time_of(sleeper->pid) == sleeper->cpu_ns)
            follower->sleepers.items[kept++] = *sleeper;
        else
            read_maps(follower, follower->tasks_fd, &sleeper->begin, sleeper->end, keep_map);
    }
    follower->sleepers.count = kept;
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
            read_maps(follower, old_fd, &position->offset, UINT64_MAX, keep_map);
            position->offset = 0;
        }
        position->inode = status.st_ino;
        read_maps(follower, fd, &position->offset, UINT64_MAX, keep_map);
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
    follower->layout = record_layout_of(
        &(struct perf_event_attr){.sample_type = COMMON_SAMPLE_TYPE, .sample_id_all = 1}, false);
    shelf_init(&follower->shelf, follower->options, follower->dir_fd,
               features.wall_ns - features.clock_ns);
    follower->shelf.allowance = follower->allowance;
    follower->tasks_fd = openat(follower->dir_fd, FILE_TASKS, O_RDONLY | O_CLOEXEC);
    jit_files_init(&follower->jit, &follower->shelf, features.wall_ns);
    return true;
}

static void follow(struct follower *follower, int channel)
{
    uint64_t offset = 0, wake_at_ns = 0,
             interval_ns = keeper_interval_ns(follower->options, follower->plan->cpus.count);
    /* A command's snapshot is of the recorder itself, about to exec. */
    if (follower->options->target.kind != TARGET_COMMAND)
        read_maps(follower, follower->tasks_fd, &offset, UINT64_MAX, add_sleeper);
    uint8_t request = 0;
    for (bool is_last = false, is_busy = true, owes_answer = false; !is_last;) {
        bool wants_all = poll(&(struct pollfd){.fd = channel, .events = POLLIN}, 1,
                              is_busy ? 0 : (int)(interval_ns / NS_PER_MS)) > 0;
        is_last = wants_all && read(channel, &request, 1) != 1;
        uint64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);
        if (is_last)
            follower->shelf.deadline_ns = now_ns + FINISH_NS;
        read_sideband(follower);
        if (wants_all || now_ns >= wake_at_ns) {
            wake_sleepers(follower);
            /* Looking costs a microsecond or two each, which must stay a small share. */
            wake_at_ns = now_ns + follower->sleepers.count * NS_PER_MS / 4;
        }
        jit_files_poll(&follower->jit, wants_all);
        is_busy = shelf_work(&follower->shelf);
        owes_answer |= wants_all && !is_last;
        if (owes_answer && !shelf_has_waiting_logs(&follower->shelf)) {
            send(channel, &request, 1, MSG_NOSIGNAL | MSG_DONTWAIT);
            owes_answer = false;
        }
    }
    while (shelf_work(&follower->shelf))
        continue;
}

static _Noreturn void run(const struct record_options *options, const struct plan *plan,
                          const struct sink *sink, int channel)
{
    /* The recorder's own descriptor carries its lock, which must not outlive it. */
    int dir_fd = openat(sink->dir_fd, ".", O_RDONLY | O_DIRECTORY),
        null_fd = open("/dev/null", O_RDWR);
    AUTO(idset_deinit) struct idset descriptors = {0};
    idset_add_directory(&descriptors, "/proc/self/fd", "");
    VEC_EACH (fd, &descriptors) {
        if (*fd <= STDERR_FILENO && *fd != dir_fd && *fd != channel)
            dup2(null_fd, *fd);
        else if (*fd != dir_fd && *fd != channel && *fd != null_fd)
            close(*fd);
    }
    prctl(PR_SET_NAME, "dotperf-keeper");
    setpriority(PRIO_PROCESS, 0, getpriority(PRIO_PROCESS, 0) + NICENESS);
    syscall(SYS_ioprio_set, 1, 0, LOWEST_BEST_EFFORT_IO);
    struct follower *follower = must_calloc(1, sizeof(*follower));
    follower->options = options;
    follower->plan = plan;
    follower->allowance = sink->allowance;
    follower->dir_fd = dir_fd;
    char go;
    if (TEMP_FAILURE_RETRY(read(channel, &go, 1)) == 1 && read_features(follower))
        follow(follower, channel);
    _exit(0);
}

void keeper_fork(struct keeper *keeper, const struct record_options *options,
                 const struct plan *plan, const struct sink *sink)
{
    int ends[2];
    if (options->keep == KEEP_NONE || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return;
    pid_t pid = fork();
    if (pid == 0)
        run(options, plan, sink, ends[1]);
    close(ends[1]);
    if (pid > 0)
        *keeper = (struct keeper){.pid = pid, .channel = ends[0]};
    else
        close(ends[0]);
}

void keeper_begin(const struct keeper *keeper)
{
    if (keeper->pid)
        send(keeper->channel, "", 1, MSG_NOSIGNAL | MSG_DONTWAIT);
}

bool keeper_copy_logs(struct keeper *keeper)
{
    if (!keeper->pid)
        return true;
    /* Requests are numbered, as the answer to an earlier one may come late. */
    uint8_t request = ++keeper->request_count, answer;
    send(keeper->channel, &request, 1, MSG_NOSIGNAL | MSG_DONTWAIT);
    while (poll(&(struct pollfd){.fd = keeper->channel, .events = POLLIN}, 1, STOP_MS) > 0 &&
           read(keeper->channel, &answer, 1) == 1)
        if (answer == request)
            return true;
    return false;
}

bool keeper_stop(struct keeper *keeper)
{
    if (!keeper->pid)
        return true;
    shutdown(keeper->channel, SHUT_WR);
    bool has_ended =
        poll(&(struct pollfd){.fd = keeper->channel, .events = POLLRDHUP}, 1, STOP_MS) > 0;
    if (!has_ended)
        kill(keeper->pid, SIGKILL);
    /* One that is stuck in a dead file system is left to init. */
    int status = -1;
    struct rusage usage = {0};
    wait4(keeper->pid, &status, has_ended ? 0 : WNOHANG, &usage);
    timeradd(&usage.ru_utime, &usage.ru_stime, &usage.ru_utime);
    close(keeper->channel);
    *keeper = (struct keeper){.cpu_ns = (uint64_t)usage.ru_utime.tv_sec * NS_PER_SECOND +
                                        (uint64_t)usage.ru_utime.tv_usec * 1000};
    return status == 0;
}
