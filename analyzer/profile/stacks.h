/* Distinct stacks, each a flat run of small numbers, with how much was sampled there. */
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
    struct intern runs;
    VEC(struct weight) weights; /* by run */
};

/* Returns the number of the run. */
static ALWAYS_INLINE uint32_t stacks_add(struct stacks *stacks, const uint32_t *run, size_t length,
                                         struct weight weight)
{
    uint32_t id = intern_add(&stacks->runs, run, length);
    if (UNLIKELY(id >= stacks->weights.count))
        vec_push(&stacks->weights, weight);
    else
        weight_add(&stacks->weights.items[id], weight);
    return id;
}

static inline void stacks_deinit(struct stacks *stacks)
{
    intern_deinit(&stacks->runs);
    vec_deinit(&stacks->weights);
}
