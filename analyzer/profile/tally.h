/* The samples by event and object, and by how much of them has a name and a whole stack. */
#pragma once

#include "analyzer/samples/stacks.h"

/*
 * Some of the samples that passed the filters. Their weight follows their periods, scaled so that
 * each event weighs as much as it has samples.
 */
struct portion {
    uint64_t samples;
    double weight;
};

struct object_tally {
    uint64_t samples;       /* whose sampled instruction is in it */
    struct portion unnamed; /* of those: [unknown] or [object+0x...] */
    struct portion without_line;
    struct portion reached;  /* stacks with any frame in it */
    struct portion breaking; /* unwound stacks that break off in it */
};

/* What would have kept a stack from being cut. */
enum remedy {
    REMEDY_LONGER_CHAIN,
    REMEDY_LARGER_DUMP,
    REMEDY_DUMP,
    REMEDY_FRAME_POINTERS,
    REMEDIES
};

struct event_stacks {
    struct portion all, broken;
};

struct tally {
    struct portion all, uncertain, outside;
    uint64_t unnamed;
    struct portion cut[REMEDIES];
    /* These need DETAIL_CALLERS. A `doubtful` stack has no names to show whether it is whole. */
    struct portion stacks, broken_chains, broken_unwound, doubtful;
    /* By frame: the samples there that have a whole chain, and nothing else to go by. */
    VEC(uint64_t) chain_leaves;
    VEC(struct weight) events;
    VEC(struct event_stacks) event_stacks;
    VEC(bool) lists_event;
    VEC(struct object_tally) objects;
};

static inline void portion_add(struct portion *total, struct portion more)
{
    total->samples += more.samples;
    total->weight += more.weight;
}

static inline void event_stacks_add(struct event_stacks *total, struct event_stacks more)
{
    portion_add(&total->all, more.all);
    portion_add(&total->broken, more.broken);
}

static inline double portion_percent(struct portion part, struct portion whole)
{
    return whole.weight > 0 ? 100 * part.weight / whole.weight : 0;
}

/* A stray sample or two is not worth a warning, unless there are hardly any others. */
static inline bool portion_is_notable(struct portion part, struct portion whole)
{
    return part.samples && portion_percent(part, whole) >= (part.samples < 5 ? 25 : 1);
}

struct stack_counts {
    uint64_t complete, truncated, unresolved;
};

struct stack_counts tally_stack_counts(const struct tally *tally);

struct profile;

/* Fills in the tally of a profile that has its names. */
void tally_stacks(struct profile *profile);
void tally_deinit(struct tally *tally);
