/*
 * One number for each distinct list of frames, from 0 up. Stacks are numbered in the order of a
 * hash of their frames' places, so the numbers follow from the recording and the filters alone, and
 * not from which thread met which stack first. Any number of threads may look up.
 */
#pragma once

#include "analyzer/samples/stacks.h"
#include "analyzer/symbols/naming.h"
#include "common/sort.h"

/* A zeroed one is empty. It points into the parts that it was built from. */
struct stack_numbers {
    const struct stacks *parts;
    uint64_t *frame_hashes; /* by frame */
    uint32_t *of_leaf;      /* by frame: the stack that is only that frame, or NO_ID */
    uint64_t seed;
    keyed_vec sorted; /* by number: its hash, and its part and place in that */
    u32_vec buckets; /* by the top bits of a hash: the first number that has those or higher ones */
    uint32_t shift;
};

struct stack_numbers_request {
    const stack_parts *parts;
    const struct frames *frames;
    const struct naming *naming;
    const bool *passes_function; /* stacks whose leaf does not get no number */
    size_t threads;
};

void stack_numbers_build(struct stack_numbers *numbers,
                         const struct stack_numbers_request *request);
void stack_numbers_deinit(struct stack_numbers *numbers);

static inline uint32_t stack_numbers_count(const struct stack_numbers *numbers)
{
    return (uint32_t)numbers->sorted.count;
}

/* A stack's frames, from the leaf outwards. */
const uint32_t *stack_numbers_frames(const struct stack_numbers *numbers, uint32_t number,
                                     size_t *depth);
/* NO_ID if there is no such stack, which happens only if the recording has changed. */
uint32_t stack_numbers_find(const struct stack_numbers *numbers, const uint32_t *frames,
                            size_t depth);

/* The same in two steps. For many stacks it is quicker, since their misses of the cache overlap. */
uint64_t stack_numbers_hash(const struct stack_numbers *numbers, const uint32_t *frames,
                            size_t depth);
/* Replaces each hash by its stack's number. */
void stack_numbers_find_all(const struct stack_numbers *numbers, uint64_t *hashes, size_t count);
