/*
 * How long the intervals of each stack lasted, and which were the slowest of all. Durations are
 * counted in buckets, 64 to each power of two, so the middle of one is within 0.8% of all in it.
 */
#pragma once

#include "analyzer/samples/resolver.h"

enum { BUCKET_PRECISION_BITS = 6, BUCKET_NUMBER_BITS = 12 };

static inline uint32_t bucket_of(uint64_t duration_ns)
{
    int shift =
        63 - BUCKET_PRECISION_BITS - __builtin_clzll(duration_ns | 1 << BUCKET_PRECISION_BITS);
    return (uint32_t)(((uint64_t)shift << BUCKET_PRECISION_BITS) + (duration_ns >> shift));
}

/* The least duration in a bucket, and the middle one. */
uint64_t bucket_floor_ns(uint32_t bucket);
uint64_t bucket_middle_ns(uint32_t bucket);

/* Sums that are exact, so that they do not depend on the order of adding. A zeroed one is empty. */
struct spread {
    uint64_t count, errors, total_ns, min_ns, max_ns;
    uint64_t max_start_ns; /* of equal ones, the first */
    unsigned __int128 sum_of_squares;
};

static inline struct spread spread_of_one(uint64_t start_ns, uint64_t duration_ns, bool is_error)
{
    return (struct spread){1,
                           is_error,
                           duration_ns,
                           duration_ns,
                           duration_ns,
                           start_ns,
                           (unsigned __int128)duration_ns * duration_ns};
}

static inline uint64_t spread_mean_ns(const struct spread *spread)
{
    return spread->total_ns / max_u64(spread->count, 1);
}

/* `more` must not be empty. */
static inline void spread_add(struct spread *sum, const struct spread *more)
{
    if (!sum->count || more->max_ns > sum->max_ns ||
        (more->max_ns == sum->max_ns && more->max_start_ns < sum->max_start_ns)) {
        sum->max_ns = more->max_ns;
        sum->max_start_ns = more->max_start_ns;
    }
    sum->min_ns = sum->count ? min_u64(sum->min_ns, more->min_ns) : more->min_ns;
    sum->count += more->count;
    sum->errors += more->errors;
    sum->total_ns += more->total_ns;
    sum->sum_of_squares += more->sum_of_squares;
}

/* Of the stacks of one part of a profile. A zeroed one is empty. */
struct durations {
    VEC(struct spread) of_stack;
    struct map64 buckets; /* from a stack above BUCKET_NUMBER_BITS and a bucket, to its count */
    u64_vec counts;
};

void durations_add(struct durations *durations, uint32_t stack, uint64_t start_ns,
                   uint64_t duration_ns, bool is_error);
void durations_deinit(struct durations *durations);

struct slow_interval {
    uint64_t duration_ns;
    struct origin origin;
    uint32_t event, comm; /* the second is numbered as a context's */
    uint32_t part, stack; /* where it was counted */
    /* Filters on names apply after the scan. If there are any, each leaf has its own slowest. */
    uint32_t leaf;
    bool is_by_stack;  /* or each stack has, for filters on any frame */
    struct buf record; /* only until its frames are resolved */
    u32_vec frames;    /* from the leaf outwards */
};

typedef VEC(struct slow_interval) slow_interval_vec;

/* The slowest that one worker has seen. A zeroed one is empty. */
struct slowest {
    struct map64 groups;
    VEC(slow_interval_vec) of_group; /* each with the slowest first */
};

/* Keeps a copy of the interval and its record, if it is among the `most` slowest so far. */
void slowest_offer(struct slowest *slowest, size_t most, const struct slow_interval *interval,
                   struct record record);
/* Moves its intervals to `all`. `frame_ids` renumbers their leaves. */
void slowest_hand_over(struct slowest *slowest, uint32_t part, const uint32_t *frame_ids,
                       slow_interval_vec *all);
void slowest_deinit(struct slowest *slowest);

/* Leaves the `most` slowest of each group, by event and the slowest first, and gives them frames.
 */
void slow_intervals_settle(slow_interval_vec *all, size_t most, const struct recording *recording,
                           const struct resolver_setup *setup, struct frames *frames);
void slow_intervals_deinit(slow_interval_vec *all);
