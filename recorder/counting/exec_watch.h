/*
 * Follows the execs of counted tasks, to warn of those from which the kernel took their counters.
 * It is best effort, and stays closed for root, who seldom meets that, and where the tasks and CPUs
 * are so many that it would slow each fork.
 */
#pragma once

#include "recorder/counting/counters.h"
#include "recorder/detached.h"

enum { MAX_WATCH_EVENTS = 64 };

/* A zeroed one is closed. */
struct exec_watch {
    VEC(struct ring) rings; /* by CPU, and no more than MAX_WATCH_EVENTS */
    VEC(int) events;
    struct exec_survey survey;
    struct buf joined;
    bool has_lost;
};

/* `workload_pid` is the command's, held before its exec, or 0. */
void exec_watch_open(struct exec_watch *watch, const struct counters *counters,
                     int32_t workload_pid);
/* Call it when a ring is readable. */
void exec_watch_read(struct exec_watch *watch);
/* Ends the watching, and returns whether there was anything to warn of. */
bool exec_watch_tell(struct exec_watch *watch, const struct environment *environment);
void exec_watch_close(struct exec_watch *watch);
