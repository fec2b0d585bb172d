#include "recorder/keeper/jit_files.h"

#include "common/file.h"
#include "format/layout.h"
#include "recorder/mapped_file.h"

#include <errno.h>
#include <signal.h>
#include <time.h>
#include <unistd.h>

enum { MAX_WATCHED = 256, EAGER_POLLS = 40, START_TIME_FIELD = 22 };

#define ANY_UID UINT32_MAX
#define CLOCK_SLACK_NS (50 * NS_PER_MS) /* file times and start times are both coarse */

void jit_files_init(struct jit_files *files, struct shelf *shelf, uint64_t start_wall_ns)
{
    *files = (struct jit_files){.shelf = shelf, .start_wall_ns = start_wall_ns};
}

/* The last number on a line of /proc/PID/status. */
static uint32_t last_number(const char *status, const char *label, uint32_t fallback)
{
    const char *line = status ? strstr(status, label) : NULL;
    const char *tab = line ? memrchr(line, '\t', strcspn(line + 1, "\n") + 1) : NULL;
    return tab ? (uint32_t)strtoul(tab, NULL, 10) : fallback;
}

static uint64_t birth_of(int32_t pid, uint64_t fallback_ns)
{
    AUTO_FREE char *stat = file_text("/proc/%d/stat", pid);
    const char *at = stat ? strrchr(stat, ')') : NULL;
    for (int field = 2; at && field < START_TIME_FIELD; field++)
        at = strchr(at + 1, ' ');
    if (!at)
        return fallback_ns;
    uint64_t since_boot_ns =
        strtoull(at, NULL, 10) * (NS_PER_SECOND / (uint64_t)sysconf(_SC_CLK_TCK));
    return clock_now_ns(CLOCK_REALTIME) - clock_now_ns(CLOCK_BOOTTIME) + since_boot_ns;
}

static struct jit_process *process_for(struct jit_files *files, int32_t pid)
{
    VEC_EACH (process, &files->processes)
        if (process->pid == pid)
            return process;
    if (files->processes.count == MAX_WATCHED) {
        shelf_list_missed(files->shelf, "JIT maps", &(struct build_id){0},
                          "too many processes generate code at once");
        return NULL;
    }
    AUTO_FREE char *status = file_text("/proc/%d/status", pid);
    int32_t own_pid = (int32_t)last_number(status, "\nNSpid:", (uint32_t)pid);
    vec_push(&files->processes,
             (struct jit_process){.pid = pid,
                                  .own_pid = own_pid,
                                  .uid = last_number(status, "\nUid:", ANY_UID),
                                  .born_wall_ns = birth_of(pid, files->start_wall_ns),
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
        shelf_list_missed(files->shelf, map->path, &map->build_id,
                          "it was gone, changed or unreadable");
}

static void look_for_map(struct jit_process *process, bool is_alive)
{
    AUTO_FREE char *path = must_asprintf("/tmp/perf-%d.map", process->own_pid);
    struct stat status;
    int fd = open_in_root_of(process->pid, path, &status);
    if (fd < 0 && !is_alive && process->shares_our_root)
        fd = open_in_root_of(0, path, &status);
    /* Anyone may write to /tmp. */
    if (fd >= 0 &&
        (status.st_uid == process->uid || status.st_uid == 0 || process->uid == ANY_UID) &&
        timespec_ns(status.st_mtim) + CLOCK_SLACK_NS >= process->born_wall_ns) {
        close_pointee(&process->map_fd);
        process->map_fd = fd;
    } else {
        close_pointee(&fd);
    }
}

static void shelve(struct jit_files *files, int fd, char *name)
{
    if (fd >= 0)
        shelf_add_log(files->shelf, fd, name, name);
    free(name);
}

void jit_files_poll(struct jit_files *files, bool is_last)
{
    for (size_t i = 0; i < files->processes.count;) {
        struct jit_process *process = &files->processes.items[i];
        bool is_due = is_last || process->polls < EAGER_POLLS || process->polls % 8 == 0;
        bool is_alive = !is_due || kill(process->pid, 0) == 0 || errno == EPERM;
        process->polls++;
        if (is_due && (process->map_fd < 0 || is_last))
            look_for_map(process, is_alive && thread_is_alive(process->pid));
        if (is_alive && !is_last) {
            i++;
            continue;
        }
        shelve(files, process->map_fd, must_asprintf(JIT_MAP_FILE, process->pid));
        shelve(files, process->dump_fd, must_asprintf(JIT_DUMP_FILE, process->pid));
        *process = files->processes.items[--files->processes.count];
    }
}
