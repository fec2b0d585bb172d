/*
 * Lays segments end to end, as the files of one recording in a store. Records are not copied,
 * unless a running recorder may soon delete them.
 */
#pragma once

#include "analyzer/input/recording.h"
#include "format/segments.h"

struct joined_cpu {
    struct cpu_summary sums;
    struct cpu_place place;
    bool is_there, is_sampled;
    struct blob raw, sideband;
    struct buf index, ids;
};

struct kept_source {
    uint32_t segment; /* the latest that has it */
    uint64_t listed_bytes;
};

struct joined_segment {
    struct segment segment;
    uint64_t clock_ns, wall_ns;
    bool may_vanish;
};

/* Set `recording`, with an empty store, and `folder` in a zeroed one. */
struct joiner {
    struct recording *recording;
    struct store *folder; /* borrowed: the whole directory */

    size_t count;
    struct segment last;
    struct features latest;
    struct event_list events;
    struct buf evlist;
    json_t *description; /* the first segment's `features` */
    struct summary summary;
    bool needs_snapshot;
    uint64_t whole_until_ns; /* all records of the last segment are there until then */
    struct intern lines;
    struct buf tables[4];
    VEC(struct joined_cpu) cpus; /* by number */
    struct intern kept;          /* names under kernel/, objects/ and jit/ */
    VEC(struct kept_source) sources;
    VEC(struct joined_segment) segments;
    json_t *breaks, *damage; /* for `excerpt` */
    uint64_t copied_bytes;
};

struct segment_state {
    bool may_be_open; /* a running recorder may still be writing it */
    bool may_vanish;  /* or may delete it before we are done */
};

enum join_outcome {
    JOINED,
    JOINED_WHILE_OPEN, /* so nothing may follow it */
    JOIN_SKIPPED,      /* it is gone or unreadable, which has been noted */
    JOIN_REFUSED,      /* it must begin a recording of its own */
};

/* Oldest first. */
enum join_outcome joiner_add(struct joiner *joiner, const struct segment *segment,
                             struct segment_state state);
/* Fills the store. It takes over `excerpt`, and adds to it. Some segment must have been joined. */
void joiner_finish(struct joiner *joiner, json_t *excerpt);
void joiner_deinit(struct joiner *joiner);

/* Whether samples are paired with others, which may be in another segment. */
bool events_are_paired(const struct event_list *events);
