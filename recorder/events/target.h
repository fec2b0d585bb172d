/* What events are opened on: whole CPUs, running tasks, or a command. */
#pragma once

#include "common/idset.h"
#include "common/options.h"
#include "recorder/events/topology.h"

struct target {
    bool all_cpus;     /* -a */
    struct idset cpus; /* -C; after target_resolve(), every CPU to be observed */
    struct idset pids; /* -p */
    struct idset tids; /* -t */

    const char *cgroup; /* -G */

    /* What these find is added to `pids`. */
    const char *user; /* -u, as it was typed */
    uint32_t uid;
    string_vec names;      /* --name */
    bool with_descendants; /* --tree */

    /* Set by target_resolve(). */
    bool has_chosen_cpus;
    int cgroup_fd;
    enum target_kind { TARGET_COMMAND, TARGET_CPUS, TARGET_TASKS } kind;
    struct idset online_cpus;
    struct idset processes; /* `pids`, and the processes that `tids` belong to */
    struct idset denied;    /* found, and left out for lack of permission */
};

/* -a, -C, -p, -t, -u, --name, --tree and -G, for a struct target. */
extern const struct option_spec target_option_specs[];
#define TARGET_ALTERNATIVES "all-cpus cpu pid tid cgroup uid name"

static inline bool target_searches(const struct target *target)
{
    return target->user || target->names.count;
}

static inline bool target_is_given(const struct target *target)
{
    return target->all_cpus || target->cpus.count || target->pids.count || target->tids.count ||
           target->cgroup || target_searches(target);
}

/* Checks the options against the machine. With neither a target nor a command, it is -a. */
MUST_CHECK struct error *target_resolve(struct target *target, bool has_command);
/* The names of a recorder's process or first thread, and of its others. */
#define RECORDER_NAME "dotperf-record"
#define DRAIN_NAME "dotperf-drain"
#define KEEPER_NAME "dotperf-keeper"

/* Adds every thread that now belongs to one of `processes`, except those of recorders in this one.
 */
void threads_of_processes(const struct idset *processes, struct idset *threads);
/*
 * Where the first version's hierarchy that has the controller is mounted, or else the second
 * version's. It is for the caller to free, or NULL.
 */
char *find_cgroup_root(void);
/* Whether any task that -p or -t named is still running. */
bool target_is_alive(const struct target *target);
void target_deinit(struct target *target);
