/* An event as the user named it and as a recording describes it, and a list of them. */
#pragma once

#include "common/idset.h"
#include "common/vec.h"

#include <linux/perf_event.h>

/* PERF_FORMAT_LOST, which headers before Linux 6.0 lack. */
enum { READ_FORMAT_LOST = 1 << 4 };

/* What had to be given up so that the kernel would open an event. */
enum concession {
    CONCEDED_KERNEL = 1 << 0,       /* not privileged: user space only */
    CONCEDED_LOST_COUNTER = 1 << 1, /* before Linux 6.0 */
    CONCEDED_BUILD_ID = 1 << 2,     /* before 5.12 */
    CONCEDED_KSYMBOL = 1 << 3,      /* before 5.1 */
    CONCEDED_CYCLES = 1 << 4,       /* no usable hardware counter: cpu-clock instead */
    CONCEDED_INHERIT = 1 << 5,      /* before 6.12, a group that is read follows no children */
    CONCEDED_FOR_CLOCK = 1 << 6,    /* with CONCEDED_CYCLES: the counter cannot read that of -k */
};

struct event {
    char *name;
    char *tracepoint; /* "system/name" under tracefs's events/, or NULL */
    char *filter;     /* for the kernel to apply to a tracepoint, or NULL */
    char *source_of;  /* the intervals that it is recorded for, such as "sched", or NULL */
    struct perf_event_attr attr;
    size_t leader;          /* index of its group's first event; its own index if it has no group */
    bool is_default;        /* not chosen by the user, so it may be replaced */
    bool may_be_clock;      /* cycles, which the user named: cpu-clock will do if there is no PMU */
    bool is_one_of_many;    /* its name meant an event on each of several PMUs */
    bool is_on_arm_cluster; /* generic, and bound to one of several Arm PMUs */
    bool reads_group;       /* :S */
    bool is_probe;          /* probes_make() turns it into a tracepoint */
    bool has_privilege;     /* :u or :k was given */
    bool has_rate;          /* a period= or freq= term was given */
    bool wants_max_precision; /* :P */
    uint32_t glob;            /* the same number, above 0, for all that one pattern matched */
    bool is_on_all_cpus;      /* it takes every task, whatever the target is */
    bool omits_stacks;        /* even if the other events have them */
    bool is_hidden;           /* a reader shows it only if it is named */
    bool has_opened;          /* `attr` is settled */
    uint32_t concessions;
    struct idset cpus; /* that have its PMU; empty: all */
    char *unit;        /* of a count times `scale`, where its PMU gives one */
    double scale;      /* 0 if its PMU gives none. There may be one with no unit */
    bool is_in_cgroup;
    int cgroup_fd; /* borrowed */
};

struct event_list {
    struct event *items;
    size_t count, capacity;
    size_t last_added;  /* index of the first event of the latest event_list_parse() */
    string_vec skipped; /* names that event_list_skip() took out, and that nobody was told of */
    string_vec probes;  /* that it made in tracefs; they go with it, once their events are closed */
    void (*remove_probes)(string_vec *probes);
    string_vec definitions;  /* of vendors' names, as NAME=PMU/TERMS. No PMU means the cores' */
    string_vec vendor_files; /* paths */
    const char *pmu_root;    /* where PMUs are described; NULL for the usual place in sysfs */
};

enum { MAX_EVENTS = 4096 };

bool event_list_samples_kernel(const struct event_list *list);
void event_list_deinit(struct event_list *list);
void event_deinit(struct event *event);

/* Context switches, as they are recorded to become times off the CPU. */
#define OFF_CPU_EVENT "off-cpu"
#define KERNEL_LOCK_EVENT "kernel-lock"
#define CRITICAL_PATH_EVENT "critical-path"
/* The config1 of an event that the analyzer made of others. Its config2 is the id of its format. */
#define INTERVAL_MARK UINT64_C(0x6c61767265746e69)
/* Context switches, as they are recorded to give stacks to the scheduler's tracepoints. */
#define SWITCH_STACKS_EVENT "switch-stacks"
/* The values of `source_of`, apart from the names of call: events. */
#define SOURCE_SCHED "sched"
#define SOURCE_SYSCALLS "syscalls"
#define SOURCE_LOCKS "locks"
#define SOURCE_BLOCK_IO "block-io"
bool event_is_source_of(const struct event *event, const char *source);
/* Whether it is a source of one of those four. */
bool event_is_kernel_source(const struct event *event);
/* Whether a PMU counts it, and not the kernel. */
bool event_is_hardware(const struct event *event);
bool event_is_off_cpu(const struct event *event);
/* Whether each sample has a start for its time, and a duration for its period. */
bool event_is_interval(const struct event *event);
/* Whether its payloads have a format. */
bool event_has_fields(const struct event *event);
/* Whether its periods are nanoseconds. */
bool event_counts_time(const struct event *event);
/* Whether it has a sample for every occurrence. */
bool event_is_exhaustive(const struct event *event);
