/*
 * A thread that waits for the whole recording makes no record. So where each waits is read from
 * /proc, once, and without stopping any of them.
 */
#pragma once

#include "recorder/capture.h"
#include "recorder/clock.h"

/*
 * Writes the file `waits`, with --off-cpu or --sched. Sampling must have begun, so that a reader
 * sees which threads ran before they were read.
 */
MUST_CHECK struct error *waits_write(const struct capture *capture,
                                     const struct record_clock *clock, int32_t workload_pid);
/* The same for a later segment. */
MUST_CHECK struct error *waits_write_again(const struct capture *capture,
                                           const struct record_clock *clock, int32_t workload_pid);
