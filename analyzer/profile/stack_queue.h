/*
 * Adds stacks to a table that has outgrown the CPU's caches. One addition is three loads from
 * memory, each waiting for the last; a batch takes each step for all its stacks, so they overlap.
 */
#pragma once

#include "analyzer/samples/stacks.h"

enum { QUEUE_STACKS = 32, QUEUE_WORDS = 2048, FEW_STACKS = 4096 };

/* A zeroed one is empty. */
struct stack_queue {
    size_t count, word_count;
    struct queued_stack {
        uint64_t period;
        uint32_t hash, length;
    } items[QUEUE_STACKS];
    uint32_t words[QUEUE_WORDS];
};

/* Until this is called, the table may lack what was added. */
void stack_queue_flush(struct stack_queue *queue, struct stacks *stacks);

static ALWAYS_INLINE void stack_queue_add(struct stack_queue *queue, struct stacks *stacks,
                                          const uint32_t *words, size_t length, uint64_t period)
{
    if (stacks->weights.count < FEW_STACKS || length > QUEUE_WORDS) {
        stacks_add(stacks, words, length, (struct weight){1, period});
        return;
    }
    if (queue->count == QUEUE_STACKS || queue->word_count + length > QUEUE_WORDS)
        stack_queue_flush(queue, stacks);
    uint32_t hash = intern_hash(words, length);
    __builtin_prefetch(&stacks->table.slots[hash & stacks->table.mask]);
    queue->items[queue->count++] = (struct queued_stack){period, hash, (uint32_t)length};
    /* For memcpy(), gcc would use an instruction that is slow to start. */
    memmove(queue->words + queue->word_count, words, length * sizeof(*words));
    queue->word_count += length;
}
