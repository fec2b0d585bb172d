/* Counts by event and by group of CPUs, over one or several runs, and the rates that follow. */
#pragma once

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

struct cpu_group {
    uint64_t key;
    struct cpu_place place; /* of its first CPU */
    uint32_t cpu_count;
};

/* Set the first four fields of a zeroed one. */
struct results {
    const struct event_list *events;
    bool is_grouped, is_unscaled;
    enum cpu_level level;
    VEC(struct cpu_group) groups; /* without grouping, one */
    struct map64 group_of_cpu;
    VEC(struct result) cells; /* by group, then by event */
    struct series elapsed_ns, user_ns, system_ns;
};

void results_init(struct results *results, const struct idset *cpus);
/* Adds the counters' latest readings as one more run. */
void results_add(struct results *results, const struct counters *counters, uint64_t elapsed_ns);
void results_clear(struct results *results);
void results_deinit(struct results *results);

static inline struct result *result_of(const struct results *results, size_t group, size_t event)
{
    return &results->cells.items[group * results->events->count + event];
}

struct rate {
    double value;
    const char *unit; /* NULL: there is none */
    bool is_percent;
};

struct rate results_rate(const struct results *results, size_t group, size_t event);
