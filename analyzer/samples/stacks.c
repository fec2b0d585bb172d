#include "analyzer/samples/stacks.h"

#include <sys/mman.h>

void stack_parts_deinit(stack_parts *parts)
{
    VEC_EACH (part, parts)
        stacks_deinit(part);
    vec_deinit(parts);
}

/* Without the hash table, the words can be changed where they lie. */
void stacks_renumber(struct stacks *stacks, const uint32_t *context_ids, const uint32_t *frame_ids)
{
    struct intern *table = &stacks->table;
    free(table->slots);
    table->slots = NULL;
    for (uint32_t id = 0; id < intern_count(table); id++) {
        uint32_t *words = table->words.items + table->positions.items[id];
        words[STACK_CONTEXT] = context_ids[words[STACK_CONTEXT]];
        for (size_t i = words[STACK_DATA] == NO_ID ? STACK_LEAF : STACK_DATA;
             i < intern_length(table, id); i++)
            words[i] = frame_ids[words[i]];
    }
}

void stacks_discard_before(struct stacks *stacks, uint32_t id)
{
    const size_t step_bytes = 2 * MIB; /* a huge page stays whole */
    char *words = (char *)stacks->table.words.items;
    size_t skipped = -(uintptr_t)words % step_bytes,
           end = id ? stacks->table.positions.items[id - 1] * sizeof(uint32_t) : 0;
    if (end >= skipped + step_bytes)
        madvise(words + skipped, (end - skipped) / step_bytes * step_bytes, MADV_DONTNEED);
}
