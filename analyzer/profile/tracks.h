/*
 * What each thread did through time, and when it was on the critical path, in bounded memory. With
 * too many changes of state, those that share a bin of time become one segment, which still has the
 * exact time in each state.
 */
#pragma once

#include "analyzer/profile/elapsed.h"
#include "common/intern.h"
#include "common/map64.h"

#define TRACK_KINDS (INTERVAL_BIT(INTERVAL_STATE) | INTERVAL_BIT(INTERVAL_STEP))

struct segment {
    uint64_t from_ns, until_ns, state_ns[TIME_USES];
    uint64_t wake_ups;
    /* Of a single wait; otherwise 0. The first two are in the tracks' `texts`. */
    uint32_t syscall, waker;
    int32_t waker_tid;
};

struct track {
    int32_t pid, tid;
    bool is_path; /* it has only the thread's turns on the critical path */
    char comm[COMM_BYTES];
    VEC(struct segment) segments; /* in time order */
};

/* A zeroed one is empty. */
struct tracks {
    VEC(struct track) all;
    struct map64 numbers[2]; /* by `is_path`, then by pid and tid */
    struct intern texts;     /* the first is empty */
    size_t segment_count;
    uint32_t shift;        /* a bin is 2^shift ns; 0 while nothing is joined */
    struct map64 left_out; /* the threads that came too late to get a track */
};

/* A listener for a derive_request that hears TRACK_KINDS. `argument` is the tracks. */
void tracks_hear(void *argument, const struct interval *interval);
/* The split of elapsed.h, for a recording without a path. Nothing must have been joined. */
void tracks_split_elapsed(const struct tracks *tracks, const struct machine *machine,
                          struct elapsed *elapsed);
void tracks_deinit(struct tracks *tracks);
