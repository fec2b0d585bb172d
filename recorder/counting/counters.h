/* Events opened to count, one descriptor for each event and each thread or CPU. */
#pragma once

#include "recorder/events/event.h"
#include "recorder/events/target.h"

/* The `attr.type` of a time that the caller measures by itself. It is never opened. */
#define EVENT_TYPE_TIME UINT32_MAX

/* With multiplexing, it ran for only part of the time that it was enabled. */
struct count {
    uint64_t value, enabled_ns, running_ns;
};

struct counter {
    int fd;
    uint32_t event;
    int32_t tid, cpu; /* -1: any */
    bool is_leader;
    bool starts_at_exec;
    bool is_partial;            /* it rests while its thread is on some of the CPUs */
    size_t first_stay, stays;   /* those of its thread, if it has any */
    struct count total, latest; /* the second: since the reading before */
};

/* Set the first five fields of a zeroed one. */
struct counters {
    const struct environment *environment;
    struct event_list *events;
    const struct target *target;
    bool inherits;
    bool is_by_thread;          /* a target of whole CPUs stands for the threads that exist now */
    VEC(struct counter) opened; /* an event that this machine lacks has none */
    VEC(struct counter) stays;  /* each runs while one thread is on one CPU */
    struct idset threads;       /* that they were opened on */
    bool was_off;               /* they were switched off since then */
};

/* Whether its PMU is outside the cores, as a memory controller is, and so knows of no tasks. */
bool event_is_uncore(const struct event *event);

/* They start disabled. With `at_exec`, the workload's enable themselves when it begins. */
MUST_CHECK struct error *counters_open(struct counters *counters, int32_t workload_pid,
                                       bool at_exec);
/* The first switching on leaves out those that enable themselves. */
void counters_switch(struct counters *counters, bool is_on);
/* In `latest`, a partial counter was enabled only while its thread was where it could count. */
MUST_CHECK struct error *counters_read(struct counters *counters);
void counters_close(struct counters *counters);

/* What it would have counted if it had run all the time. */
static inline double count_scaled(struct count count)
{
    return count.running_ns && count.running_ns < count.enabled_ns
               ? (double)count.value * (double)count.enabled_ns / (double)count.running_ns
               : (double)count.value;
}
