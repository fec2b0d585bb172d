#include "common/events/target.h"

#include "common/file.h"

#include <unistd.h>

static void read_online_cpus(struct idset *cpus)
{
    AUTO_FREE char *list = file_text("/sys/devices/system/cpu/online");
    if (list && !failed(idset_parse(cpus, list, MAX_CPUS)))
        return;
    for (long cpu = 0, count = sysconf(_SC_NPROCESSORS_ONLN); cpu < count; cpu++)
        idset_add(cpus, (int32_t)cpu);
}

/* A number from /proc/TID/status, or -1. */
static int32_t status_field(int32_t tid, const char *label)
{
    AUTO_FREE char *status = file_text("/proc/%d/status", tid);
    const char *line = status ? strstr(status, label) : NULL;
    return line ? (int32_t)strtol(line + strlen(label), NULL, 10) : -1;
}

bool thread_is_alive(int32_t tid)
{
    AUTO_FREE char *stat = file_text("/proc/%d/stat", tid);
    const char *name_end = stat ? strrchr(stat, ')') : NULL;
    return name_end && name_end[1] && !strchr("ZX", name_end[2]);
}

/* A leader that has exited stays a zombie while its other threads run. */
static bool process_is_alive(int32_t pid)
{
    return thread_is_alive(pid) || status_field(pid, "\nThreads:") > 1;
}

static struct error *resolve_tasks(struct target *target)
{
    VEC_EACH (pid, &target->pids) {
        if (!process_is_alive(*pid))
            return error_new("there is no running process %d; 'ps -e' lists them", *pid);
        int32_t owner = status_field(*pid, "\nTgid:");
        if (owner != *pid)
            return error_usage("%d is a thread of process %d; use -t %d or -p %d", *pid, owner,
                               *pid, owner);
        idset_add(&target->processes, *pid);
    }
    VEC_EACH (tid, &target->tids) {
        if (!thread_is_alive(*tid))
            return error_new("there is no running thread %d; 'ps -eL' lists them", *tid);
        idset_add(&target->processes, status_field(*tid, "\nTgid:"));
    }
    return NULL;
}

struct error *target_resolve(struct target *target, bool has_command)
{
    if (target->pids.count || target->tids.count)
        target->kind = TARGET_TASKS;
    else if (target->all_cpus || target->cpus.count || !has_command)
        target->kind = TARGET_CPUS;
    if (target->kind == TARGET_TASKS && target->all_cpus)
        return error_usage("-a records every task, and -p and -t only some; give one or the other");

    read_online_cpus(&target->online_cpus);
    VEC_EACH (cpu, &target->cpus) {
        if (!idset_has(&target->online_cpus, *cpu)) {
            AUTO(buf_deinit) struct buf online = {0};
            idset_format(&target->online_cpus, &online);
            return error_new("CPU %d is not online; choose from %s", *cpu, buf_string(&online));
        }
    }
    if (!target->cpus.count)
        VEC_EACH (cpu, &target->online_cpus)
            idset_add(&target->cpus, *cpu);
    return resolve_tasks(target);
}

void threads_of_processes(const struct idset *processes, struct idset *threads)
{
    VEC_EACH (pid, processes) {
        AUTO_FREE char *path = must_asprintf("/proc/%d/task", *pid);
        idset_add_directory(threads, path, "");
    }
}

bool target_is_alive(const struct target *target)
{
    VEC_EACH (pid, &target->pids)
        if (process_is_alive(*pid))
            return true;
    VEC_EACH (tid, &target->tids)
        if (thread_is_alive(*tid))
            return true;
    return false;
}

void target_deinit(struct target *target)
{
    idset_deinit(&target->cpus);
    idset_deinit(&target->pids);
    idset_deinit(&target->tids);
    idset_deinit(&target->online_cpus);
    idset_deinit(&target->processes);
}
