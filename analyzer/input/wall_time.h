/* Wall times as people write and read them. Local time is the C library's, so it follows TZ. */
#pragma once

#include "analyzer/input/stream.h"
#include "common/units.h"

/* A zeroed one was not given. */
struct wall_time {
    enum { WALL_NOT_GIVEN, WALL_MOMENT, WALL_TIME_OF_DAY } kind;
    uint64_t ns; /* since 1970, or on the face of a clock since midnight */
};

/* --since, which is included, and --until, which is not. */
struct wall_range {
    struct wall_time since, until;
};

static inline bool wall_range_is_given(const struct wall_range *range)
{
    return range->since.kind || range->until.kind;
}

/* For an option that sets a struct wall_time. "5 min ago" is counted from this call. */
MUST_CHECK struct error *wall_time_parse(void *field, const char *text);
/* The wall times that a range means for an input that holds `held`, which decides the day. */
MUST_CHECK struct error *wall_range_resolve(const struct wall_range *range, struct span held,
                                            struct span *wanted);
/* Says that `wanted` has nothing of what an input holds. */
MUST_CHECK struct error *wall_range_error(struct span wanted, const char *holdings) NEVER_NULL;

/* Local time, to the millisecond below, in a form that wall_time_parse() takes. */
struct short_text format_wall_time(uint64_t wall_ns);
