/*
 * The keeper: a low-priority process or thread that copies into the recording those mapped files
 * that may be gone by the time of the report. It follows the sideband files and shares nothing else
 * with the recorder, whose drain threads never wait for it, and which goes on if it dies.
 */
#pragma once

#include "recorder/plan.h"
#include "recorder/sink.h"

#include <pthread.h>
#include <sys/types.h>

struct keeper_task {
    const struct record_options *options;
    const struct plan *plan;
    struct allowance *allowance;
    int dir_fd, channel;
};

/* A zeroed one is not running. It must not move. */
struct keeper {
    const struct keeper_runner *runner;
    struct keeper_task task;
    pid_t pid; /* the runner sets this, or the next */
    pthread_t thread;
    uint64_t cpu_ns; /* once it has ended */
    int channel;     /* a request starts it; closing ends it, as does the recorder's death */
    uint8_t request_count;
};

/* Where keeper_work() runs. Each function returns whether all went well. */
struct keeper_runner {
    bool (*start)(struct keeper *keeper);
    /* `has_ended` is false if it has had its second and is still working. */
    bool (*end)(struct keeper *keeper, bool has_ended);
};

extern const struct keeper_runner keeper_as_thread;

/* The keeper's whole life. */
void keeper_work(const struct keeper_task *task);

/* If it cannot start, nothing is kept. */
void keeper_start(struct keeper *keeper, const struct keeper_runner *runner,
                  const struct record_options *options, const struct plan *plan,
                  const struct sink *sink);
/* Tells it that the snapshot and the sideband files are there. When the recorder rotates, the
 * sink is the folder, and they are in `segment`. */
void keeper_begin(const struct keeper *keeper, const char *segment);
/* Has it finish its segment and go on in another. Returns false if the first took too long. */
bool keeper_move_on(struct keeper *keeper, const char *segment);
/* Gives it a second to copy the JIT logs of running processes. Returns false if it did not. */
bool keeper_copy_logs(struct keeper *keeper);
/* Tells it that the sideband is whole, and does not wait. */
void keeper_hurry(const struct keeper *keeper);
/* Gives it a second at most to finish. Returns whether it did, or was never started. */
bool keeper_stop(struct keeper *keeper);

/* How often sideband must be written and read for short-lived processes to be caught alive. */
uint64_t keeper_interval_ns(const struct record_options *options, size_t cpu_count);
