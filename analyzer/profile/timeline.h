/*
 * When and where the samples fell, in bounded memory: exact sums by CPU and time and by thread, and
 * the samples themselves. If there are too many of those, each event gets a *threshold*, a power of
 * two. A sample that weighs as much is always kept. A lighter one is kept with a chance of its
 * weight over the threshold, and then stands for that much. Which are kept depends on the samples
 * alone, not on who scanned them.
 */
#pragma once

#include "analyzer/samples/stacks.h"
#include "common/map64.h"
#include "format/record.h"

enum { MAX_TIME_BINS = 512, MAX_KEPT_SAMPLES = 400000, RARITIES = 64 };

struct timed_thread {
    uint32_t event, comm;
    int32_t pid, tid;
};

struct timed_sample {
    uint64_t time_ns, period;
    uint32_t stack, thread;
    int32_t cpu;
    uint16_t part;   /* of the profile, which numbers `stack` */
    uint16_t rarity; /* it is kept while its event's `level` is no higher */
};

struct thinning {
    uint64_t by_rarity[RARITIES]; /* all samples, kept or not */
    uint32_t level;               /* the threshold is 2^level */
};

struct timed_cell {
    uint64_t time_ns; /* any in its bin */
    uint32_t event;
    int32_t cpu;
    struct weight weight;
    uint64_t idle_period;
};

struct lost_interval {
    uint64_t from_ns, until_ns;
    uint64_t records; /* 0: not known */
    int32_t cpu;
};
typedef VEC(struct lost_interval) lost_interval_vec;

/* A zeroed one is empty. A CPU of -1 is one that was not recorded. */
struct timeline {
    uint64_t first_ns, last_ns;
    uint32_t shift;                /* a bin is 2^shift ns */
    VEC(struct thinning) thinning; /* by event */
    VEC(struct timed_cell) cells;
    struct map64 cell_numbers;
    uint64_t latest_key;
    uint32_t latest_cell;
    struct intern threads; /* of struct timed_thread */
    VEC(struct weight) thread_weights;
    VEC(struct timed_sample) kept;
    lost_interval_vec losses;
};

uint32_t timeline_thread(struct timeline *timeline, const struct timed_thread *thread);
struct timed_thread timeline_thread_of(const struct timeline *timeline, uint32_t id);
/* Returns the sample's entry if it is kept, for the caller to set `stack` before the next call. */
struct timed_sample *timeline_add(struct timeline *timeline, uint32_t event, uint32_t thread,
                                  const struct sample *sample, bool is_idle);
/* Uses up `other`. */
void timeline_absorb(struct timeline *timeline, struct timeline *other, uint32_t part);
/* Gives the samples of each event to the one that `targets` has for it, which is no later. */
void timeline_move_events(struct timeline *timeline, const uint32_t *targets);
void timeline_deinit(struct timeline *timeline);
