/*
 * The keeper: a low-priority process that copies into the recording those mapped files that may be
 * gone by the time of the report. It follows the sideband files and shares nothing else with the
 * recorder, whose drain threads never wait for it, and which goes on if it dies.
 */
#pragma once

#include "recorder/plan.h"
#include "recorder/sink.h"

#include <sys/types.h>

/* A zeroed one is not running. */
struct keeper {
    pid_t pid;
    uint64_t cpu_ns; /* once it has ended */
    int channel;     /* a byte starts it; closing ends it, as does the recorder's death */
    uint8_t request_count;
};

/* Call it before any thread exists. If it cannot start, nothing is kept. */
void keeper_fork(struct keeper *keeper, const struct record_options *options,
                 const struct plan *plan, const struct sink *sink);
/* Tells it that the snapshot and the sideband files are there. */
void keeper_begin(const struct keeper *keeper);
/* Gives it a second to copy the JIT logs of running processes. Returns false if it did not. */
bool keeper_copy_logs(struct keeper *keeper);
/* Gives it a second at most to finish. Returns whether it did, or was never started. */
bool keeper_stop(struct keeper *keeper);

/* How often sideband must be written and read for short-lived processes to be caught alive. */
uint64_t keeper_interval_ns(const struct record_options *options, size_t cpu_count);
