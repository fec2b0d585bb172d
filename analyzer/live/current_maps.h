/*
 * The model of the machine that a recorder is running on, kept up with the sideband rings.
 *
 * A map's record is published before any sample in that map. So a sample can be looked up once
 * every sideband ring has been swept since it was taken. A sweep is not atomic, so it applies only
 * what is older than its own start. One sweep serves all the threads that were waiting for it.
 */
#pragma once

#include "analyzer/live/current_rules.h"
#include "analyzer/live/forgetting.h"
#include "analyzer/machine/machine.h"
#include "recorder/capture.h"
#include "recorder/clock.h"

struct followed_cpu {
    pthread_mutex_t lock;
    _Atomic uint64_t copied; /* the position in its ring */
    _Atomic bool has_records;
    struct buf records;      /* that are copied, and not yet applied */
    size_t overdue_bytes;    /* of those, what the last sweep left as too new */
    uint64_t seen_tail;      /* the ring's, at the last copy */
    uint64_t last_ns;        /* of the last record that was taken */
    uint64_t nearly_full_ns; /* when the ring was last found to have been so; or 0 */
};

/* It must not move. */
struct current_maps {
    const struct capture *capture;
    const struct record_clock *clock;
    struct current_rules *rules;
    VEC(struct followed_cpu) cpus; /* as in the capture */

    pthread_mutex_t sweep_lock;
    _Atomic uint64_t sweep_count; /* that have begun */
    bool has_snapshot, has_gap;   /* the second: since that snapshot */
    struct buf snapshot, batch;
    uint64_t horizon_ns;              /* the start of the last sweep */
    uint64_t swept_at_ns, tidy_at_ns; /* on the monotonic clock */
    uint64_t tidied_ns[2];            /* the horizons of the last two clean-ups */
    map_listings listings;

    pthread_rwlock_t lock; /* hold it to read what follows, and to ask for rules */
    struct machine machine;
    uint64_t oldest_ns;     /* the model has forgotten what came before */
    uint32_t maps_version;  /* it changes when maps are numbered afresh */
    uint32_t rules_version; /* and this, when rules are dropped */
};

void current_maps_init(struct current_maps *maps, const struct capture *capture,
                       const struct record_clock *clock, struct current_rules *rules);
/* Takes the records of the tasks that were already running. No sweep applies anything before. */
void current_maps_begin(struct current_maps *maps, struct buf *snapshot);
/* After a gap in the sideband, it returns true, and is as before current_maps_begin(). */
bool current_maps_await_snapshot(struct current_maps *maps);
/* Copies what is new in a CPU's sideband ring, and returns how far that has been copied. */
uint64_t current_maps_follow(struct current_maps *maps, const struct capture_cpu *cpu);
/* Whether that CPU has sideband which the model lacks. */
bool current_maps_lag(const struct current_maps *maps, const struct capture_cpu *cpu);
/*
 * Returns the time up to which the samples that were published before this call can be looked up:
 * UINT64_MAX, unless the last sweep was so recent that it is better to wait and this is not
 * `urgent`.
 */
uint64_t current_maps_catch_up(struct current_maps *maps, bool is_urgent);
void current_maps_deinit(struct current_maps *maps);
