#include "analyzer/profile/function_stacks.h"

#include "analyzer/profile/counted.h"
#include "common/parallel.h"

struct regrouping {
    struct function_stacks *stacks;
    struct stacks *used_up; /* the profile's parts, or NULL if it keeps them */
};

static void regroup_stack(const struct naming *naming, const uint32_t *words, size_t length,
                          u32_vec *keys)
{
    uint32_t *out = vec_reserve(keys, length);
    size_t count = STACK_LEAF;
    out[STACK_CONTEXT] = words[STACK_CONTEXT];
    out[STACK_DATA] =
        words[STACK_DATA] == NO_ID ? NO_ID : naming->frames[words[STACK_DATA]].function;
    for (size_t i = STACK_LEAF; i < length; i++) {
        const struct frame_name *frame = &naming->frames[words[i]];
        if (frame->inlined_count)
            out = vec_reserve(keys, count + frame->inlined_count + length - i);
        for (uint32_t n = 0; n < frame->inlined_count; n++)
            out[count++] = naming->inlined.items[frame->first_inlined + n];
        out[count++] = frame->function;
    }
    keys->count = count;
}

static struct error *regroup_part(void *argument, size_t index, size_t worker)
{
    (void)worker;
    const struct regrouping *regrouping = argument;
    const struct profile *profile = regrouping->stacks->profile;
    const struct stacks *part = &profile->parts.items[index];
    struct stacks merged = {0};
    AUTO(u32_vec_deinit) u32_vec keys = {0};
    for (uint32_t id = 0; id < intern_count(&part->table); id++) {
        if (regrouping->used_up && id % STACKS_PER_DISCARD == 0)
            stacks_discard_before(&regrouping->used_up[index], id);
        const uint32_t *words = intern_key(&part->table, id);
        __builtin_prefetch(&profile->naming.frames[stacks_later_leaf(part, id)]);
        if (!profile_passes(profile, words) &&
            !function_is_elided(function_of_frame(&profile->naming, words[STACK_LEAF])))
            continue;
        regroup_stack(&profile->naming, words, intern_length(&part->table, id), &keys);
        stacks_add(&merged, keys.items, keys.count, part->weights.items[id]);
    }
    if (regrouping->used_up)
        stacks_deinit(&regrouping->used_up[index]);
    regrouping->stacks->parts.items[index] = merged;
    return NULL;
}

static void regroup(struct function_stacks *stacks, const struct profile *profile,
                    struct stacks *used_up)
{
    *stacks = (struct function_stacks){.profile = profile};
    vec_extend(&stacks->parts, profile->parts.count);
    error_free(parallel_run(profile->threads, profile->parts.count, regroup_part,
                            &(struct regrouping){stacks, used_up}));
}

void function_stacks_build(struct function_stacks *stacks, const struct profile *profile)
{
    regroup(stacks, profile, NULL);
}

void function_stacks_take(struct function_stacks *stacks, struct profile *profile)
{
    regroup(stacks, profile, profile->parts.items);
}

void function_stacks_deinit(struct function_stacks *stacks)
{
    stack_parts_deinit(&stacks->parts);
}
