/* What the two halves of the scan share: scan.c counts, and scan_collect.c joins the counts. */
#pragma once

#include "analyzer/profile/cell_reader.h"
#include "analyzer/profile/scan.h"
#include "analyzer/profile/stack_queue.h"

#include <stdatomic.h>

struct throttle {
    uint64_t time_ns, stream_id;
    bool begins;
};

struct job {
    uint32_t stream;
    struct span span;
    VEC(struct slice) slices;
    uint64_t last_ns;
    lost_interval_vec losses; /* one that begins in an earlier job is from 0 */
};

/* For samples without callers: from an address straight to its stack, in one load and not four. */
enum { LEAF_CACHE_BITS = 15 };
struct cached_leaf {
    uint64_t address;
    uint32_t tag, context, stack;
};

struct worker {
    struct resolver *resolver;
    struct reader reader;
    struct frames frames;
    struct intern contexts;
    struct stacks stacks;
    struct stack_queue queue;
    struct scan_totals totals;
    struct timeline timeline;
    VEC(struct throttle) throttles;
    u32_vec frame_ids, context_ids; /* from its own numbers to the profile's */
    uint32_t words[STACK_LEAF + MAX_STACK_FRAMES];
    struct cached_leaf *leaves; /* these two are NULL until they are needed */
    struct cached_branch *branches;
    struct met_object {
        uint64_t last_stack;
        uint32_t frame; /* one more than the frame that stands for it, or 0 */
    } * objects;        /* only with DETAIL_CALLER_FRAMES */
    uint64_t reduced_count;
    struct cell_reader cells;
    struct durations durations;
    struct slowest slowest;
};

struct scan {
    struct recording *recording;
    struct kernel_symbols *kernel;
    struct resolver_setup setup;
    uint32_t details;
    const struct cell_plan *plan; /* NULL if there is nothing to take from the samples */
    uint64_t slice_bytes;
    VEC(struct job) jobs;
    VEC(struct worker *) workers;
    atomic_bool *is_misaligned; /* by stream: its chunks were wrong guesses */
};

/* Moves what the workers counted into the profile. */
MUST_CHECK struct error *scan_collect(struct scan *scan, struct profile *profile);
void scan_branches(const struct scan *scan, struct worker *worker, const struct task *task,
                   const struct sample *sample);
