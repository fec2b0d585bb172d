/*
 * A profile that follows a running recorder. Each step analyzes the latest records as a recording
 * of their own, and then adds what is left of the earlier ones.
 */
#pragma once

#include "analyzer/live/feed.h"
#include "analyzer/live/forgetting.h"
#include "analyzer/profile/function_stacks.h"
#include "analyzer/profile/keying.h"

struct live_cpu {
    int32_t cpu;
    struct buf samples, sideband; /* not yet analyzed */
    uint64_t whole_until_ns;
};

/* Set `options`, `details`, `keying` and `environment` in a zeroed one, and start its feed. */
struct live {
    struct read_options options;
    uint32_t details;
    struct keying keying;
    struct environment environment;
    struct feed feed;

    struct session session;
    struct profile profile; /* each step replaces these two */
    struct function_stacks stacks;
    bool is_ready, has_ended;
    uint64_t samples, lost;   /* since the start */
    struct warnings warnings; /* the first of each kind */

    struct map64 cpu_numbers;
    struct map64 ids; /* of events, not yet in the recording */
    bool is_open;
    struct stream snapshot;
    VEC(struct live_cpu) cpus;
    map_listings listings;
    uint64_t random;
};

/* `keep` is the share of the earlier samples that stays. If it is paused, the profile is left as it
 * is. */
MUST_CHECK struct error *live_advance(struct live *live, double keep, bool is_paused);
void live_deinit(struct live *live);
