/*
 * An event as the user named it, and a list of them. This layer is shared by every command that
 * opens events: it knows their syntax and how to open one, and nothing about rings or files.
 */
#pragma once

#include "common/error.h"
#include "common/idset.h"
#include "common/options.h"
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
};

struct event {
    char *name;
    char *tracepoint; /* "system/name" under tracefs's events/, or NULL */
    char *filter;     /* for the kernel to apply to a tracepoint, or NULL */
    struct perf_event_attr attr;
    size_t leader;      /* index of its group's first event; its own index if it has no group */
    bool is_default;    /* not chosen by the user, so it may be replaced */
    bool is_probe;      /* probes_make() turns it into a tracepoint */
    bool has_privilege; /* :u or :k was given */
    bool has_rate;      /* a period= or freq= term was given */
    bool wants_max_precision; /* :P */
    uint32_t glob;            /* the same number, above 0, for all that one pattern matched */
    bool has_opened;          /* `attr` is settled */
    uint32_t concessions;
    struct idset cpus; /* that have its PMU; empty: all */
    char *unit;        /* of a count times `scale`, where its PMU gives one */
    double scale;
    bool is_in_cgroup;
    int cgroup_fd; /* borrowed */
};

struct event_list {
    struct event *items;
    size_t count, capacity;
    size_t last_added;  /* index of the first event of the latest event_list_parse() */
    string_vec skipped; /* names that event_list_skip() took out, and that nobody was told of */
    string_vec probes;  /* that it made in tracefs; they go with it, once their events are closed */
    const char *pmu_root; /* where PMUs are described; NULL for the usual place in sysfs */
};

enum { MAX_EVENTS = 4096 };

/* -e and --filter, for a struct event_list. */
extern const struct option_spec event_option_specs[];

/* The length of the item that a list begins with: up to a comma outside braces and terms. */
size_t event_item_length(const char *text);
/* Appends the events of one -e argument. */
MUST_CHECK struct error *event_list_parse(struct event_list *list, const char *text);
/* Appends cycles, which becomes cpu-clock when it is opened if there is no such counter. */
void event_list_add_default(struct event_list *list);
/* Gives a filter to the tracepoints of the latest -e. A second filter must hold as well. */
MUST_CHECK struct error *event_list_filter(struct event_list *list, const char *filter);
/* Where there are several kinds of core, repeats each group that needs their PMU for each kind. */
void event_list_split_hybrid(struct event_list *list);
bool event_list_samples_kernel(const struct event_list *list);
void event_list_deinit(struct event_list *list);
void event_deinit(struct event *event);

/* Context switches, as they are recorded to become times off the CPU. */
#define OFF_CPU_EVENT "off-cpu"
void event_list_add_off_cpu(struct event_list *list);
bool event_is_off_cpu(const struct event *event);
/* Whether its periods are nanoseconds. */
bool event_counts_time(const struct event *event);
/* Whether it has a sample for every occurrence. */
bool event_is_exhaustive(const struct event *event);

static inline bool event_runs_on(const struct event *event, int32_t cpu)
{
    return !event->cpus.count || idset_has(&event->cpus, cpu);
}

/*
 * Opens `event` for a thread (-1: all) on a CPU, and sets its filter. The first time, it steps
 * down until the kernel agrees, and notes each step in `event`. An error has the errno in it.
 */
MUST_CHECK struct error *event_open(struct event *event, int32_t tid, int32_t cpu, int group_fd,
                                    int *fd);

/* Whether event_open() would work. It changes nothing that `trial` points at. */
bool event_would_open(struct event trial, int32_t tid, int32_t cpu, int group_fd);

/*
 * Takes an event out of the list if event_open() refused it, the first time, with `error`, and
 * others that its glob matched are left. Later events move down, so none of them may be open.
 */
bool event_list_skip(struct event_list *list, size_t index, const struct error *error);
/* Warns of those, if there are any. */
void event_list_tell_skipped(struct event_list *list);

/* A software event that never fires by itself, to carry side records or own a ring. */
struct event event_dummy(const char *name);

/* Whether event_open() failed because this machine has no such event. */
bool event_is_unsupported(const struct error *error);
