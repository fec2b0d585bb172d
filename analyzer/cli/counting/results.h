/* Counts by event and by thread or group of CPUs, over one or several runs, and the rates that
 * follow. */
#pragma once

#include "analyzer/cli/counting/event_option.h"
#include "common/map64.h"
#include "recorder/counting/counters.h"
#include "recorder/events/topology.h"

struct series {
    double mean, squares; /* the second: of the differences from the mean */
    uint64_t count;
};

void series_add(struct series *series, double value);
/* The standard deviation of the mean. */
double series_error(const struct series *series);

struct result {
    struct series value, running_ns, enabled_ns; /* empty if it is not supported there */
};

/* What a row is about: some CPUs, or a thread. */
struct count_group {
    uint64_t key;
    struct cpu_place place; /* of its first CPU */
    uint32_t cpu_count;
    char *thread; /* "NAME-TID", or NULL */
};

/* Set the first five fields of a zeroed one. */
struct results {
    const struct event_list *events;
    bool is_grouped, is_by_thread, is_unscaled; /* the first: by CPUs */
    enum cpu_level level;
    VEC(struct count_group) groups; /* without grouping, one */
    struct map64 group_of;          /* by CPU, or by thread */
    VEC(size_t) summed_in;          /* by event: itself, or the same event on an earlier PMU */
    VEC(struct result) cells;       /* by group, then by event */
    VEC(uint64_t) runs_ns;          /* how long each run took */
    struct series elapsed_ns, user_ns, system_ns;
};

void results_init(struct results *results, const struct idset *cpus);
/* If they are by thread, makes a group for each new one, while it still has a name. */
void results_add_threads(struct results *results, const struct idset *threads);
/* Adds the counters' latest readings as one more run. */
void results_add(struct results *results, const struct counters *counters, uint64_t elapsed_ns);
/* Gives a time of the latest run to the events that ask for it, in the first group. */
void results_add_time(struct results *results, enum time_kind kind, double time_ns);
void results_clear(struct results *results);
void results_deinit(struct results *results);

static inline struct result *result_of(const struct results *results, size_t group, size_t event)
{
    return &results->cells.items[group * results->events->count + event];
}

/* The mean count, times the scale that its PMU gives. */
static inline double results_value(const struct results *results, size_t group, size_t event)
{
    double scale = results->events->items[event].scale;
    return result_of(results, group, event)->value.mean * (scale > 0 ? scale : 1);
}

struct rate {
    double value;
    const char *unit; /* NULL: there is none */
    bool is_percent;
};

struct rate results_rate(const struct results *results, size_t group, size_t event);
