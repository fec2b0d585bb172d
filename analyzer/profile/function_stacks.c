#include "analyzer/profile/function_stacks.h"

#include "analyzer/profile/counted.h"
#include "common/parallel.h"

static void regroup_stack(const struct naming *naming, const uint32_t *words, size_t length,
                          u32_vec *keys)
{
    keys->count = 0;
    vec_push(keys, words[STACK_CONTEXT]);
    vec_push(keys, words[STACK_DATA] == NO_ID ? NO_ID : naming->frames[words[STACK_DATA]].function);
    for (size_t i = STACK_LEAF; i < length; i++) {
        const struct frame_name *frame = &naming->frames[words[i]];
        for (uint32_t n = 0; n < frame->inlined_count; n++)
            vec_push(keys, naming->inlined.items[frame->first_inlined + n]);
        vec_push(keys, frame->function);
    }
}

static struct error *regroup_part(void *argument, size_t index, size_t worker)
{
    (void)worker;
    const struct function_stacks *stacks = argument;
    const struct stacks *part = &stacks->profile->parts.items[index];
    struct stacks merged = {0};
    AUTO(u32_vec_deinit) u32_vec keys = {0};
    for (uint32_t id = 0; id < intern_count(&part->table); id++) {
        const uint32_t *words = intern_key(&part->table, id);
        if (!profile_passes(stacks->profile, words) &&
            !function_is_elided(function_of_frame(&stacks->profile->naming, words[STACK_LEAF])))
            continue;
        regroup_stack(&stacks->profile->naming, words, intern_length(&part->table, id), &keys);
        stacks_add(&merged, keys.items, keys.count, part->weights.items[id]);
    }
    stacks->parts.items[index] = merged;
    return NULL;
}

void function_stacks_build(struct function_stacks *stacks, const struct profile *profile)
{
    *stacks = (struct function_stacks){.profile = profile};
    vec_extend(&stacks->parts, profile->parts.count);
    error_free(parallel_run(profile->threads, profile->parts.count, regroup_part, stacks));
}

void function_stacks_deinit(struct function_stacks *stacks)
{
    stack_parts_deinit(&stacks->parts);
}
