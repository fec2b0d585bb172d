/* Distinct stacks, each a list of small numbers, its words, with how much was sampled there. */
#pragma once

#include "common/intern.h"

struct weight {
    uint64_t samples, period;
};

static inline void weight_add(struct weight *total, struct weight more)
{
    total->samples += more.samples;
    total->period += more.period;
}

/* The words of a stack: who was running, the data address, then frames from the leaf outwards. */
enum { STACK_CONTEXT, STACK_DATA, STACK_LEAF };

/* A zeroed one is empty. */
struct stacks {
    struct intern table;
    VEC(struct weight) weights; /* by stack */
};

/* One table for each thread that counted. A stack may be in several. */
typedef VEC(struct stacks) stack_parts;

/* Returns the number of the stack. */
static ALWAYS_INLINE uint32_t stacks_add(struct stacks *stacks, const uint32_t *words,
                                         size_t length, struct weight weight)
{
    uint32_t id = intern_add(&stacks->table, words, length);
    if (UNLIKELY(id >= stacks->weights.count))
        vec_push(&stacks->weights, weight);
    else
        weight_add(&stacks->weights.items[id], weight);
    return id;
}

/* Callers recur, but a leaf's entry in a table by frame is worth fetching ahead of its stack. */
static ALWAYS_INLINE uint32_t stacks_later_leaf(const struct stacks *stacks, uint32_t id)
{
    return intern_key(&stacks->table,
                      (uint32_t)min_u64(id + UINT64_C(8), stacks->weights.count - 1))[STACK_LEAF];
}

static inline void stacks_deinit(struct stacks *stacks)
{
    intern_deinit(&stacks->table);
    vec_deinit(&stacks->weights);
}

void stack_parts_deinit(stack_parts *parts);
/* Gives its contexts and frames the numbers that two tables say. It cannot be added to afterwards.
 */
void stacks_renumber(struct stacks *stacks, const uint32_t *context_ids, const uint32_t *frame_ids);

/*
 * For one who copies a table in order, and will then free it: gives back the memory of the stacks
 * before `id`, so that the two tables never exist at once. It is worth a call every so many.
 */
void stacks_discard_before(struct stacks *stacks, uint32_t id);
enum { STACKS_PER_DISCARD = 4096 };

/* Keeps the first `depth` frames of a stack that has been renumbered. */
static inline void stacks_shorten(struct stacks *stacks, uint32_t id, size_t depth)
{
    stacks->table.words.items[stacks->table.positions.items[id] - 1] =
        (uint32_t)(STACK_LEAF + depth);
}
