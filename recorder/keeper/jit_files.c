#include "recorder/keeper/jit_files.h"

#include "common/file.h"
#include "common/proc.h"
#include "format/layout.h"
#include "recorder/mapped_file.h"

#include <errno.h>
#include <signal.h>
#include <unistd.h>

enum { MAX_WATCHED = 256, EAGER_POLLS = 40 };

void jit_files_init(struct jit_files *files, struct copier *copier, uint64_t start_wall_ns)
{
    *files = (struct jit_files){.copier = copier, .start_wall_ns = start_wall_ns};
}

static struct jit_process *process_for(struct jit_files *files, int32_t pid)
{
    VEC_EACH (process, &files->processes)
        if (process->pid == pid)
            return process;
    if (files->processes.count == MAX_WATCHED) {
        copier_list_missed(files->copier, "JIT maps", &(struct build_id){0},
                           "too many processes generate code at once");
        return NULL;
    }
    int32_t own_pid = (int32_t)proc_status_number(pid, "NSpid", pid);
    vec_push(&files->processes,
             (struct jit_process){.pid = pid,
                                  .own_pid = own_pid,
                                  .uid = proc_status_number(pid, "Uid", UNKNOWN_UID),
                                  .born_wall_ns = proc_birth_ns(pid, files->start_wall_ns),
                                  .shares_our_root = own_pid == pid,
                                  .map_fd = -1,
                                  .dump_fd = -1});
    return vec_last(&files->processes);
}

void jit_files_watch(struct jit_files *files, int32_t pid)
{
    process_for(files, pid);
}

void jit_files_add_dump(struct jit_files *files, const struct map_record *map)
{
    struct jit_process *process = process_for(files, map->pid);
    struct stat status;
    if (process && process->dump_fd < 0)
        process->dump_fd = open_mapped_file(map, &status);
    if (process && process->dump_fd < 0)
        copier_list_missed(files->copier, map->path, &map->build_id,
                           "it was gone, changed or unreadable");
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
    process->verdict = jit_log_judge(&status, process->uid, process->born_wall_ns,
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
        if (is_alive) {
            i++;
            continue;
        }
        close_pointee(&process->map_fd);
        close_pointee(&process->dump_fd);
        *process = files->processes.items[--files->processes.count];
    }
}

void jit_files_deinit(struct jit_files *files)
{
    VEC_EACH (process, &files->processes) {
        close_pointee(&process->map_fd);
        close_pointee(&process->dump_fd);
    }
    vec_deinit(&files->processes);
}
