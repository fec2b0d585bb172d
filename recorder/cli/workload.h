/*
 * The command being measured. It is forked first and held before its exec, so that events can be
 * opened on it, and so that it inherits none of the limits and signal settings made afterwards.
 * If we die before letting it go, it ends without running.
 */
#pragma once

#include "common/error.h"

#include <sys/types.h>

struct workload {
    const char *program;
    pid_t pid;   /* 0: there is none */
    int channel; /* to the held child: a byte starts it, and errno comes back if exec fails */
    bool is_held, has_ended;
    int exit_status; /* as a shell gives it: 128 + signal, or 126 or 127 if exec failed */
};

/* Call it before any thread exists. `argv` must outlive the workload. */
MUST_CHECK struct error *workload_prepare(struct workload *workload, char *const *argv,
                                          bool stdout_to_stderr);
/* Lets it exec, and waits until it has. */
MUST_CHECK struct error *workload_start(struct workload *workload);
/* Whether it has ended; with `wait`, it waits for that. */
bool workload_reap(struct workload *workload, bool wait);
void workload_signal(const struct workload *workload, int signal_number);
/* Ends a workload that was never started. */
void workload_deinit(struct workload *workload);
