/*
 * Runs the processes on the CPUs, and counts the samples as it writes them. The samples depend on
 * nothing but the plan's CPUs, processes, duration, number of samples and lossy CPUs.
 */
#pragma once

#include "tools/generate/code.h"
#include "tools/generate/plan.h"

struct totals {
    uint64_t samples, period_ns;
    u64_vec by_stream, lost_by_stream;
    uint64_t by_program[PROGRAMS];
    uint64_t by_function[IMAGES][FUNCTIONS];
};

/* About how many samples make up `size_bytes`. */
uint64_t samples_in(const struct plan *plan, uint64_t size_bytes);
/* Writes the plan's output. `totals` starts zeroed. */
MUST_CHECK struct error *simulate(const struct plan *plan, struct totals *totals);
void totals_deinit(struct totals *totals);
