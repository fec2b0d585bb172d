#include "analyzer/live/decay.h"

#include "analyzer/profile/cells.h"
#include "analyzer/profile/scan.h"

struct inheritance {
    struct profile *profile;
    const struct profile *earlier;
    /* By the earlier number: one more than the new, or 0. `callers` is by function. */
    uint32_t *contexts, *functions, *callers, *leaves;
    struct intern context_numbers, frame_numbers;
    size_t first_context, first_frame;
};

static void inheritance_deinit(struct inheritance *inheritance)
{
    free(inheritance->contexts);
    free(inheritance->functions);
    free(inheritance->callers);
    free(inheritance->leaves);
    intern_deinit(&inheritance->context_numbers);
    intern_deinit(&inheritance->frame_numbers);
}

static struct weight fade(struct weight weight, double keep, uint64_t *random)
{
    double chance = (double)(hash_u64(hash_u64(++*random)) >> 11) * 0x1p-53;
    uint64_t samples = (uint64_t)((double)weight.samples * keep + chance);
    return (struct weight){
        samples,
        (uint64_t)((double)weight.period / (double)weight.samples * (double)samples + 0.5)};
}

static uint32_t inherit_context(struct inheritance *inheritance, uint32_t id)
{
    if (inheritance->contexts[id])
        return inheritance->contexts[id] - 1;
    struct profile *profile = inheritance->profile;
    const struct intern *strings = &inheritance->earlier->naming.strings;
    struct context context = context_of(inheritance->earlier, id);
    context.comm = intern_string(&profile->naming.strings, intern_text(strings, context.comm));
    context.process =
        intern_string(&profile->naming.strings, intern_text(strings, context.process));
    context.core_kind =
        intern_string(&profile->naming.strings, intern_text(strings, context.core_kind));
    context.cells = profile_adopt_cells(profile, inheritance->earlier, context.cells);
    uint32_t own = (uint32_t)inheritance->first_context +
                   number_of_context(&inheritance->context_numbers, &context);
    if (own == profile->contexts.count)
        vec_push(&profile->contexts, context);
    inheritance->contexts[id] = own + 1;
    return own;
}

static uint32_t inherit_function(const struct inheritance *inheritance, uint32_t id)
{
    const struct profile *earlier = inheritance->earlier;
    if (!inheritance->functions[id]) {
        uint32_t own = naming_adopt_function(&inheritance->profile->naming, &earlier->naming, id,
                                             earlier->naming.functions.items[id].object);
        inheritance->profile->passes_function[own] = earlier->passes_function[id];
        inheritance->functions[id] = own + 1;
    }
    return inheritance->functions[id] - 1;
}

static uint32_t inherit_frame(struct inheritance *inheritance, uint32_t id, bool is_leaf)
{
    struct frame_name name = inheritance->earlier->naming.frames[id];
    uint32_t *known = is_leaf ? &inheritance->leaves[id] : &inheritance->callers[name.function];
    if (*known)
        return *known - 1;
    struct profile *profile = inheritance->profile;
    struct frame frame = frame_of(&inheritance->earlier->frames, id);
    name = (struct frame_name){.function = inherit_function(inheritance, name.function),
                               .offset = name.offset};
    const uint32_t key[] = {name.function, name.offset, (uint32_t)frame.offset,
                            (uint32_t)(frame.offset >> 32)};
    uint32_t own = (uint32_t)inheritance->first_frame +
                   intern_add(&inheritance->frame_numbers, key, ARRAY_SIZE(key));
    if (own == frames_count(&profile->frames)) {
        vec_push(&profile->frames.list, frame);
        profile->naming.frames[own] = name;
    }
    *known = own + 1;
    return own;
}

void profile_inherit(struct profile *profile, const struct profile *earlier, double keep,
                     uint64_t *random)
{
    size_t frames = frames_count(&earlier->frames), functions = earlier->naming.functions.count;
    AUTO(inheritance_deinit)
    struct inheritance inheritance = {.profile = profile,
                                      .earlier = earlier,
                                      .contexts =
                                          must_calloc(earlier->contexts.count, sizeof(uint32_t)),
                                      .functions = must_calloc(functions, sizeof(uint32_t)),
                                      .callers = must_calloc(functions, sizeof(uint32_t)),
                                      .leaves = must_calloc(frames, sizeof(uint32_t)),
                                      .first_context = profile->contexts.count,
                                      .first_frame = frames_count(&profile->frames)};
    struct naming *naming = &profile->naming;
    naming->frames = must_reallocarray(naming->frames, inheritance.first_frame + frames,
                                       sizeof(*naming->frames));
    profile->passes_function = must_reallocarray(profile->passes_function,
                                                 naming->functions.count + functions, sizeof(bool));
    struct stacks kept = {0};
    AUTO(u32_vec_deinit) u32_vec keys = {0};
    VEC_EACH (part, &earlier->parts) {
        for (uint32_t id = 0; id < part->weights.count; id++) {
            const uint32_t *words = intern_key(&part->table, id);
            struct weight weight = fade(part->weights.items[id], keep, random);
            if (!weight.samples || !profile_passes(earlier, words))
                continue;
            keys.count = 0;
            vec_push(&keys, inherit_context(&inheritance, words[STACK_CONTEXT]));
            vec_push(&keys, NO_ID);
            for (uint32_t i = STACK_LEAF; i < intern_length(&part->table, id); i++)
                vec_push(&keys, inherit_frame(&inheritance, words[i], i == STACK_LEAF));
            stacks_add(&kept, keys.items, keys.count, weight);
        }
    }
    vec_push(&profile->parts, kept);
}
