/* One measurement, from starting the workload to the last reading. */
#pragma once

#include "analyzer/cli/counting/results.h"
#include "recorder/control.h"
#include "recorder/counting/exec_watch.h"

struct measurement {
    struct counters *counters;
    struct results *results;
    char **command;         /* NULL if there is none */
    const char *pre, *post; /* shell commands to run before and after, or NULL */
    struct control control; /* open */
    bool syncs;
    uint64_t duration_ns, interval_ns, interval_count; /* 0: not given */
    /* Gets each interval's results, which are then cleared. */
    struct error *(*on_interval)(void *context, uint64_t time_ns);
    void *context;

    uint64_t on_since_ns; /* 0 while the counters are off */
    uint64_t counted_ns;  /* since the last reading, and before that time */
    struct exec_watch execs;
    bool has_warned; /* of what that saw, in an earlier one */
    int exit_status; /* the workload's */
    bool was_interrupted, hook_failed;
};

MUST_CHECK struct error *measurement_take(struct measurement *measurement);
