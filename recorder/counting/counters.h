/* Events opened to count, one descriptor for each event and each thread or CPU. */
#pragma once

#include "recorder/events/event.h"
#include "recorder/events/target.h"

/* With multiplexing, it ran for only part of the time that it was enabled. */
struct count {
    uint64_t value, enabled_ns, running_ns;
};

struct counter {
    int fd;
    uint32_t event;
    int32_t cpu; /* -1: any */
    bool is_leader;
    struct count total, latest; /* the second: since the reading before */
};

/* Set the first four fields of a zeroed one. */
struct counters {
    const struct environment *environment;
    struct event_list *events;
    const struct target *target;
    bool inherits;
    VEC(struct counter) opened; /* an event that this machine lacks has none */
};

/* They start disabled, or with `at_exec` enable themselves when the workload begins. */
MUST_CHECK struct error *counters_open(struct counters *counters, int32_t workload_pid,
                                       bool at_exec);
void counters_switch(const struct counters *counters, bool is_on);
MUST_CHECK struct error *counters_read(struct counters *counters);
void counters_close(struct counters *counters);

/* What it would have counted if it had run all the time. */
static inline double count_scaled(struct count count)
{
    return count.running_ns && count.running_ns < count.enabled_ns
               ? (double)count.value * (double)count.enabled_ns / (double)count.running_ns
               : (double)count.value;
}
