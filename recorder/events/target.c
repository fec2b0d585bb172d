#include "recorder/events/target.h"

#include "common/file.h"
#include "common/proc.h"
#include "common/text.h"
#include "recorder/events/processes.h"

#include <errno.h>
#include <fcntl.h>
#include <mntent.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#define FIELD(name) offsetof(struct target, name)
const struct option_spec target_option_specs[] = {
    {"all-cpus", 'a', OPTION_FLAG, NULL, "every task on every CPU (the default with no command)",
     FIELD(all_cpus), NULL},
    {"cpu", 'C', OPTION_CPUS, "LIST", "every task on these CPUs, such as 0,2-3", FIELD(cpus), NULL},
    {"pid", 'p', OPTION_PIDS, "LIST", "these running processes", FIELD(pids), NULL},
    {"tid", 't', OPTION_PIDS, "LIST", "these running threads", FIELD(tids), NULL},
    {"uid", 'u', OPTION_CALL, "USER", "the running processes of this user", 0, target_parse_user},
    {"name", 0, OPTION_LIST, "LIST", "the running processes with these names or globs",
     FIELD(names), NULL},
    {"tree", 0, OPTION_FLAG, NULL,
     "with -p, -u or --name: also the children that they\nalready have, and theirs",
     FIELD(with_descendants), NULL},
    {"cgroup", 'G', OPTION_STRING, "NAME", "every task in this cgroup, such as a container's",
     FIELD(cgroup), NULL},
    {0},
};

char *find_cgroup_root(void)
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
    if (target->cgroup_fd >= 0)
        return NULL;
    struct error *error = error_errno("cannot open the cgroup %s", path);
    return error_advise(
        error, !root ? "no cgroups are mounted, so run 'mount -t cgroup2 none /sys/fs/cgroup'"
               : error->errnum == EACCES ? "run as root"
                                         : "name one cgroup, as /proc/PID/cgroup does");
}

static struct error *refuse_absent(const char *kind, int32_t id, const char *lister)
{
    AUTO_FREE char *stat = proc_text(id, "stat");
    if (!stat && kill(id, 0) < 0 && errno == EPERM)
        return error_as(
            ERROR_FORBIDDEN,
            error_new("%s %d is another user's, and /proc hides it; run as root", kind, id));
    return error_as(ERROR_NOT_FOUND,
                    error_new("there is no running %s %d; '%s' lists them", kind, id, lister));
}

static struct error *refuse_empty_search(const struct target *target)
{
    if (target->denied.count)
        return error_as(ERROR_FORBIDDEN,
                        error_new("you may observe none of the processes that match; run as root"));
    AUTO(buf_deinit) struct buf wanted = {0};
    if (target->user)
        buf_printf(&wanted, " of the user %s", target->user);
    VEC_EACH (name, &target->names)
        buf_printf(&wanted, " %s '%s'", name == target->names.items ? "named" : "or", *name);
    return error_as(ERROR_NOT_FOUND,
                    error_new("there is no running process%s; 'ps -eo user,comm' lists them",
                              buf_string(&wanted)));
}

/* It must find something, even beside a -p: a mistyped name would otherwise go unnoticed. */
static struct error *search(struct target *target)
{
    struct idset given = target->pids;
    target->pids = (struct idset){0};
    target_gather(target);
    bool has_found = target->pids.count;
    VEC_EACH (pid, &given)
        idset_add(&target->pids, *pid);
    idset_deinit(&given);
    return has_found ? NULL : refuse_empty_search(target);
}

static struct error *resolve_tasks(struct target *target)
{
    if (target->kind == TARGET_TASKS)
        TRY(proc_require("-p and -t find their tasks there"));
    VEC_EACH (pid, &target->pids) {
        if (!process_is_alive(*pid))
            return refuse_absent("process", *pid, "ps -e");
        int32_t owner = (int32_t)proc_status_number(*pid, "Tgid", *pid);
        if (owner != *pid)
            return error_usage("%d is a thread of process %d; use -t %d or -p %d", *pid, owner,
                               *pid, owner);
        idset_add(&target->processes, *pid);
    }
    VEC_EACH (tid, &target->tids) {
        if (!thread_is_alive(*tid))
            return refuse_absent("thread", *tid, "ps -eL");
        idset_add(&target->processes, (int32_t)proc_status_number(*tid, "Tgid", *tid));
    }
    if (target_searches(target))
        TRY(search(target));
    if (target->with_descendants)
        target_gather(target);
    return NULL;
}

struct error *target_resolve(struct target *target, bool has_command)
{
    if (target->with_descendants && !target->pids.count && !target_searches(target))
        return error_usage("--tree adds the children of running processes; name those with -p, -u "
                           "or --name. A command's children are always followed");
    target->all_cpus &= !target_searches(target); /* as in perf, -a -u USER is -u USER */
    if (target->pids.count || target->tids.count || target_searches(target))
        target->kind = TARGET_TASKS;
    else if (target->all_cpus || target->cpus.count || target->cgroup || !has_command)
        target->kind = TARGET_CPUS;
    if (target->kind == TARGET_TASKS && target->all_cpus)
        return error_usage("-a records every task, and -p and -t only some; give one or the other");

    if (target->kind == TARGET_TASKS && target->cgroup)
        return error_usage("-G takes every task of a cgroup, and -p, -t, -u and --name only some; "
                           "give one or the other");
    if (target->cgroup)
        TRY(open_cgroup(target));
    target->has_chosen_cpus = target->cpus.count;
    cpus_read("online", &target->online_cpus);
    VEC_EACH (cpu, &target->cpus) {
        if (!idset_has(&target->online_cpus, *cpu)) {
            AUTO(buf_deinit) struct buf online = {0};
            idset_format(&target->online_cpus, &online);
            return error_as(ERROR_NOT_FOUND, error_new("CPU %d is not online; choose from %s", *cpu,
                                                       buf_string(&online)));
        }
    }
    if (!target->cpus.count)
        VEC_EACH (cpu, &target->online_cpus)
            idset_add(&target->cpus, *cpu);
    return resolve_tasks(target);
}

/* A new thread has its maker's name, so this holds from its start. */
static bool belongs_to_recorder(int32_t tid)
{
    AUTO_FREE char *name = proc_text(tid, "comm");
    if (name)
        name[strcspn(name, "\n")] = '\0';
    return name && (!strcmp(name, RECORDER_NAME) || !strcmp(name, DRAIN_NAME) ||
                    !strcmp(name, KEEPER_NAME));
}

void threads_of_processes(const struct idset *processes, struct idset *threads)
{
    VEC_EACH (pid, processes) {
        AUTO_FREE char *path = proc_path(*pid, "task");
        AUTO(idset_deinit) struct idset members = {0};
        bool is_own = *pid == getpid();
        idset_add_directory(is_own ? &members : threads, path, "");
        VEC_EACH (tid, &members)
            if (*tid == *pid || !belongs_to_recorder(*tid))
                idset_add(threads, *tid);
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
    idset_deinit(&target->denied);
    string_vec_deinit(&target->names);
}
