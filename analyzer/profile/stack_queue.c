#include "analyzer/profile/stack_queue.h"

static void prefetch_key(const struct intern *runs, const struct queued_stack *stack)
{
    size_t at = stack->hash & runs->mask;
    while (runs->slots[at].position && runs->slots[at].hash != stack->hash)
        at = (at + 1) & runs->mask;
    if (!runs->slots[at].position)
        return;
    const uint32_t *key = runs->words.items + runs->slots[at].position;
    __builtin_prefetch(key - 2);
    __builtin_prefetch(key + stack->length - 1);
}

void stack_queue_flush(struct stack_queue *queue, struct stacks *stacks)
{
    const size_t count = queue->count;
    for (size_t i = 0; i < count; i++)
        prefetch_key(&stacks->table, &queue->items[i]);
    uint32_t ids[QUEUE_STACKS];
    const uint32_t *words = queue->words;
    for (size_t i = 0; i < count; words += queue->items[i++].length) {
        const struct queued_stack *stack = &queue->items[i];
        ids[i] = stack->length == STACK_LEAF + 1 /* the commonest length is compared in line */
                     ? intern_find_hashed(&stacks->table, words, STACK_LEAF + 1, stack->hash)
                     : intern_find_hashed(&stacks->table, words, stack->length, stack->hash);
        if (UNLIKELY(ids[i] == NO_ID)) {
            ids[i] = intern_insert(&stacks->table, words, stack->length, stack->hash);
            vec_push(&stacks->weights, (struct weight){0});
        }
        __builtin_prefetch(&stacks->weights.items[ids[i]], 1);
    }
    for (size_t i = 0; i < count; i++)
        weight_add(&stacks->weights.items[ids[i]], (struct weight){1, queue->items[i].period});
    queue->count = queue->word_count = 0;
}
