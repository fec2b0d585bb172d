#include "common/events/target.h"

#include "common/file.h"
#include "common/text.h"

#include <fcntl.h>
#include <mntent.h>
#include <stdio.h>
#include <unistd.h>

#define FIELD(name) offsetof(struct target, name)
const struct option_spec target_option_specs[] = {
    {"all-cpus", 'a', OPTION_FLAG, NULL, "every task on every CPU (the default with no command)",
     FIELD(all_cpus), NULL},
    {"cpu", 'C', OPTION_CPUS, "LIST", "every task on these CPUs, such as 0,2-3", FIELD(cpus), NULL},
    {"pid", 'p', OPTION_PIDS, "LIST", "these running processes", FIELD(pids), NULL},
    {"tid", 't', OPTION_PIDS, "LIST", "these running threads", FIELD(tids), NULL},
    {"cgroup", 'G', OPTION_STRING, "NAME", "every task in this cgroup, such as a container's",
     FIELD(cgroup), NULL},
    {0},
};

/* Of the first version's hierarchy that has the controller, or else of the second version's. */
static char *find_cgroup_root(void)
{
    char *root = NULL;
    FILE *mounts = setmntent("/proc/self/mounts", "re");
    for (const struct mntent *entry; mounts && (entry = getmntent(mounts));) {
        if ((!root && !strcmp(entry->mnt_type, "cgroup2")) ||
            (!strcmp(entry->mnt_type, "cgroup") && hasmntopt(entry, "perf_event"))) {
            free(root);
            root = must_strdup(entry->mnt_dir);
        }
    }
    if (mounts)
        endmntent(mounts);
    return root;
}

static struct error *open_cgroup(struct target *target)
{
    AUTO_FREE char *root = find_cgroup_root();
    bool is_whole_path = !root || text_starts_with(target->cgroup, root);
    AUTO_FREE char *path =
        must_asprintf("%s%s%s", is_whole_path ? "" : root,
                      is_whole_path || *target->cgroup == '/' ? "" : "/", target->cgroup);
    target->cgroup_fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (target->cgroup_fd < 0 && *target->cgroup == '/')
        target->cgroup_fd = open(target->cgroup, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return target->cgroup_fd >= 0 ? NULL
                                  : error_advise(error_errno("cannot open the cgroup %s", path),
                                                 "name one cgroup, as /proc/PID/cgroup does");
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
    else if (target->all_cpus || target->cpus.count || target->cgroup || !has_command)
        target->kind = TARGET_CPUS;
    if (target->kind == TARGET_TASKS && target->all_cpus)
        return error_usage("-a records every task, and -p and -t only some; give one or the other");

    if (target->kind == TARGET_TASKS && target->cgroup)
        return error_usage(
            "-G takes every task of a cgroup, and -p and -t only some; give one or the other");
    if (target->cgroup)
        TRY(open_cgroup(target));
    target->has_chosen_cpus = target->cpus.count;
    cpus_read("online", &target->online_cpus);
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
    if (target->cgroup_fd > 0)
        close_pointee(&target->cgroup_fd);
    idset_deinit(&target->cpus);
    idset_deinit(&target->pids);
    idset_deinit(&target->tids);
    idset_deinit(&target->online_cpus);
    idset_deinit(&target->processes);
}
