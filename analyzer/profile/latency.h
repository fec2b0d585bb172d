/*
 * The durations of intervals, grouped by sort keys. For a session that was opened with intervals:
 *
 *     latency_prepare(&latency, session, &options);
 *     profile_build_keyed(&profile, session, latency.details, &latency.keying);
 *     latency_build(&latency, &profile);
 */
#pragma once

#include "analyzer/profile/keying.h"

/* A zeroed one gives each event the keys that say most about it. */
struct latency_options {
    struct sort_order order;
    struct keying keying; /* of it, `time_quantum_ns`, `speller` and `slowest_count` are used */
};

struct bucket_count {
    uint32_t bucket;
    uint64_t count;
};

struct latency_row {
    uint32_t number;                  /* among its table's `values` */
    struct spread spread;             /* count, errors, total, extremes, and the sum of squares */
    VEC(struct bucket_count) buckets; /* the shortest first */
};

struct latency_table {
    uint32_t event;
    const struct sort_order *order;
    struct intern values;
    struct spread all;
    bool has_errno;               /* its intervals can fail */
    VEC(struct latency_row) rows; /* the largest total first; by time, if that is the first key */
    VEC(const struct slow_interval *) slowest;
};

/* It must not move once it is prepared. */
struct latency {
    struct event_orders orders;
    struct keying keying;
    uint32_t details;
    const struct profile *profile;
    VEC(struct latency_table) tables; /* one for each interval event that passes the filters */
};

/* Fails if there are no such events. Call latency_deinit() even then. */
MUST_CHECK struct error *latency_prepare(struct latency *latency, const struct session *session,
                                         const struct latency_options *options);
/* The profile must be of one recording, and outlive the result. */
void latency_build(struct latency *latency, const struct profile *profile);
void latency_deinit(struct latency *latency);

/* The value of the table's nth key: for sort_key_text(), or the int32_t of a KEY_NUMBER. */
static inline uint32_t latency_row_value(const struct latency_table *table,
                                         const struct latency_row *row, size_t nth)
{
    return intern_key(&table->values, row->number)[nth];
}

/* The same for one of its slowest. */
uint32_t latency_interval_value(const struct latency *latency, const struct latency_table *table,
                                const struct slow_interval *interval, size_t nth);

/* Within 1% of the least duration that `percent` of the intervals do not exceed. */
uint64_t latency_percentile_ns(const struct latency_row *row, uint32_t percent);

/* Bin 0 counts durations of 0, and bin n those from 2^(n-1) up to 2^n. */
enum { HISTOGRAM_BINS = 65 };
struct histogram {
    uint64_t counts[HISTOGRAM_BINS];
    size_t first, end; /* of the bins from the first to the last that is not empty */
};

struct histogram latency_histogram(const struct latency_row *row);

static inline uint64_t histogram_floor_ns(size_t bin)
{
    return bin >= HISTOGRAM_BINS ? UINT64_MAX : bin ? UINT64_C(1) << (bin - 1) : 0;
}
