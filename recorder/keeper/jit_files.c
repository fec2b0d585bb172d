#include "recorder/keeper/jit_files.h"

#include "common/file.h"
#include "common/proc.h"
#include "format/layout.h"
#include "recorder/mapped_file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <unistd.h>

#define FILE_CLOCK_LAG_NS (10 * NS_PER_MS)

enum { MAX_WATCHED = 256, EAGER_POLLS = 40 };

void jit_files_init(struct jit_files *files, struct copier *copier, uint64_t start_wall_ns)
{
    *files = (struct jit_files){.copier = copier, .start_wall_ns = start_wall_ns};
}

static struct jit_process *find_process(const struct jit_files *files, int32_t pid)
{
    VEC_EACH (process, &files->processes)
        if (process->pid == pid)
            return process;
    return NULL;
}

static struct jit_process *add_process(struct jit_files *files, int32_t pid, uint64_t time_ns,
                                       struct leftovers leftovers)
{
    int32_t own_pid = (int32_t)proc_status_number(pid, "NSpid", pid);
    vec_push(&files->processes,
             (struct jit_process){.pid = pid,
                                  .own_pid = own_pid,
                                  .uid = proc_status_number(pid, "Uid", UNKNOWN_UID),
                                  .born_wall_ns = proc_birth_ns(pid, files->start_wall_ns),
                                  .first_ns = max_u64(time_ns, 1),
                                  .leftovers = leftovers,
                                  .shares_our_root = own_pid == pid,
                                  .map_fd = -1,
                                  .dump_fd = -1});
    leftovers_examine(&vec_last(&files->processes)->leftovers, files->copier->options, pid);
    return vec_last(&files->processes);
}

static struct jit_process *process_for(struct jit_files *files, int32_t pid, uint64_t time_ns)
{
    struct jit_process *process = find_process(files, pid);
    if (!process && files->processes.count == MAX_WATCHED) {
        copier_list_missed(files->copier, "JIT maps", &(struct build_id){0},
                           "too many processes generate code at once");
        return NULL;
    }
    if (!process)
        process = add_process(files, pid, time_ns, leftovers_assume(files->copier->options, NULL));
    process->last_ns = max_u64(process->last_ns, time_ns);
    return process;
}

void jit_files_watch(struct jit_files *files, const struct map_record *map, uint64_t time_ns)
{
    struct jit_process *process = process_for(files, map->pid, time_ns);
    runtime_set runtimes = runtimes_of_file(map->path);
    if (!process || !runtimes)
        return;
    process->leftovers.runtimes |= runtimes;
    leftovers_examine(&process->leftovers, files->copier->options, map->pid);
}

void jit_files_add_dump(struct jit_files *files, const struct map_record *map, uint64_t time_ns)
{
    struct jit_process *process = process_for(files, map->pid, time_ns);
    struct stat status;
    if (process && process->dump_fd < 0)
        process->dump_fd = open_mapped_file(map, &status);
    if (process && process->dump_fd < 0)
        copier_list_missed(files->copier, map->path, &map->build_id,
                           "it was gone, changed or unreadable");
}

/* NULL if no log of this PID has been kept. */
static struct log_writer *writer_of(const struct jit_files *files, int32_t pid)
{
    uint32_t number = map64_get(&files->writer_numbers, (uint32_t)pid);
    return number == NO_ID ? NULL : &files->writers.items[number];
}

/* Its time alone does not show that, if the PID was taken over at once. */
static bool is_of_earlier_process(const struct jit_files *files, const struct jit_process *process,
                                  const struct stat *status)
{
    const struct log_writer *writer = writer_of(files, process->pid);
    return writer && !writer->first_ns && writer->map_inode == status->st_ino &&
           writer->map_written_ns == timespec_ns(status->st_mtim);
}

static void look_for_map(const struct jit_files *files, struct jit_process *process, bool is_alive)
{
    AUTO_FREE char *path = must_asprintf(JIT_MAP_PATH, process->own_pid);
    struct stat status;
    int fd = open_in_root_of(process->pid, path, &status);
    if (fd < 0 && (!is_alive || !proc_is_ours()) && process->shares_our_root)
        fd = open_in_root_of(0, path, &status);
    /* A server may have given up root since we last looked. */
    if (is_alive)
        process->uid = proc_status_number(process->pid, "Uid", process->uid);
    if (fd < 0)
        return;
    process->verdict = is_of_earlier_process(files, process, &status)
                           ? JIT_LOG_STALE
                           : jit_log_judge(&status, process->uid, process->born_wall_ns,
                                           files->copier->options->environment);
    if (process->verdict == JIT_LOG_USABLE) {
        close_pointee(&process->map_fd);
        process->map_fd = fd;
    } else {
        close_pointee(&fd);
    }
}

static void keep_logs(struct jit_files *files, const struct jit_process *process)
{
    AUTO_FREE char *map_name = must_asprintf(JIT_MAP_FILE, process->pid),
                   *dump_name = must_asprintf(JIT_DUMP_FILE, process->pid);
    if (process->map_fd >= 0)
        copier_add_log(files->copier, process->map_fd, map_name);
    else if (process->verdict != JIT_LOG_USABLE && process->verdict != JIT_LOG_STALE)
        copier_list_missed(files->copier, map_name, &(struct build_id){0},
                           jit_log_reason(process->verdict));
    if (process->dump_fd >= 0)
        copier_add_log(files->copier, process->dump_fd, dump_name);
    if (process->map_fd < 0 && process->dump_fd < 0)
        return;
    struct stat map = {0};
    fstat(process->map_fd, &map);
    vec_extend(&files->writers,
               (size_t)map64_number(&files->writer_numbers, (uint32_t)process->pid) + 1);
    *writer_of(files, process->pid) =
        (struct log_writer){process->first_ns, map.st_ino, timespec_ns(map.st_mtim)};
}

static void finish_copies(const struct jit_files *files)
{
    while (copier_has_waiting_logs(files->copier))
        copier_work(files->copier);
}

static bool has_copy(const struct jit_files *files, const char *name)
{
    return faccessat(files->copier->dir_fd, name, F_OK, 0) == 0;
}

/* A log that could not be copied stays where it is, as it alone has the names. */
static void forget(struct jit_files *files, struct jit_process *process)
{
    AUTO_FREE char *map_name = must_asprintf(JIT_MAP_FILE, process->pid),
                   *dump_name = must_asprintf(JIT_DUMP_FILE, process->pid);
    if (process->leftovers.unwanted) {
        finish_copies(files);
        if ((process->map_fd < 0 || has_copy(files, map_name)) &&
            (process->dump_fd < 0 || has_copy(files, dump_name)))
            leftovers_remove(&process->leftovers, process->own_pid, process->map_fd,
                             process->dump_fd);
    }
    leftovers_deinit(&process->leftovers);
    close_pointee(&process->map_fd);
    close_pointee(&process->dump_fd);
    *process = files->processes.items[--files->processes.count];
}

/* Returns the descriptor, or -1 after closing it. */
static int unless_written_since(int fd, uint64_t wall_ns)
{
    struct stat status;
    if (fstat(fd, &status) < 0 || timespec_ns(status.st_mtim) + FILE_CLOCK_LAG_NS > wall_ns)
        close_pointee(&fd);
    return fd;
}

/* The process that took its PID at `time_ns` may have written over its logs already. */
static void keep_replaced(struct jit_files *files, struct jit_process *process, uint64_t time_ns)
{
    uint64_t wall_ns = time_ns + files->copier->wall_offset_ns;
    if (process->map_fd < 0)
        look_for_map(files, process, false);
    process->map_fd = unless_written_since(process->map_fd, wall_ns);
    process->dump_fd = unless_written_since(process->dump_fd, wall_ns);
    process->leftovers.unwanted = 0;
    keep_logs(files, process);
    forget(files, process);
}

static void set_aside(const struct jit_files *files, const char *name, uint64_t time_ns)
{
    AUTO_FREE char *new_name = must_asprintf(JIT_EARLIER_FILE, name, time_ns);
    file_rename_below(files->copier->dir_fd, name, new_name);
}

/* The records of different CPUs come in any order, so only their times tell whose they are. */
void jit_files_note_fork(struct jit_files *files, const struct task_record *task, uint64_t time_ns)
{
    struct jit_process *earlier = find_process(files, task->pid);
    bool is_watched = earlier && earlier->first_ns >= time_ns, has_run = false;
    if (earlier && !is_watched) {
        has_run = earlier->last_ns > time_ns;
        keep_replaced(files, earlier, time_ns);
    }
    struct log_writer *writer = writer_of(files, task->pid);
    if (writer && writer->first_ns && writer->first_ns < time_ns) {
        AUTO_FREE char *map_name = must_asprintf(JIT_MAP_FILE, task->pid),
                       *dump_name = must_asprintf(JIT_DUMP_FILE, task->pid);
        finish_copies(files);
        set_aside(files, map_name, time_ns);
        set_aside(files, dump_name, time_ns);
        writer->first_ns = 0;
    }
    const struct jit_process *parent = find_process(files, task->parent_pid);
    if (!is_watched && (parent || has_run) && files->processes.count < MAX_WATCHED / 2)
        add_process(files, task->pid, time_ns,
                    leftovers_assume(files->copier->options, parent ? &parent->leftovers : NULL));
}

void jit_files_note_exit(struct jit_files *files, int32_t pid)
{
    struct jit_process *process = find_process(files, pid);
    if (process)
        process->polls = 0;
}

void jit_files_poll(struct jit_files *files, bool wants_all)
{
    for (size_t i = 0; i < files->processes.count;) {
        struct jit_process *process = &files->processes.items[i];
        bool is_due = wants_all || process->polls < EAGER_POLLS || process->polls % 8 == 0;
        bool is_alive = !is_due || kill(process->pid, 0) == 0 || errno == EPERM;
        process->polls++;
        if (is_due && (process->map_fd < 0 || wants_all))
            look_for_map(files, process, is_alive && thread_is_alive(process->pid));
        if (wants_all || !is_alive)
            keep_logs(files, process);
        if (is_alive)
            i++;
        else
            forget(files, process);
    }
}

void jit_files_deinit(struct jit_files *files)
{
    while (files->processes.count)
        forget(files, files->processes.items);
    vec_deinit(&files->processes);
    vec_deinit(&files->writers);
    map64_deinit(&files->writer_numbers);
}
