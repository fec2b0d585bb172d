/* Reading the clock that stamps the records. */
#pragma once

#include "common/error.h"

struct record_clock {
    int id;             /* one that clock_gettime() takes */
    uint64_t offset_ns; /* added to it, modulo 2^64 */
};

/* For CLOCK_PERF it measures the offset from a clock that can be read. */
MUST_CHECK struct error *record_clock_init(struct record_clock *clock, int clock_id);

static inline uint64_t record_clock_now(const struct record_clock *clock)
{
    return clock_now_ns(clock->id) + clock->offset_ns;
}
