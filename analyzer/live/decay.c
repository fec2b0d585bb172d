#include "analyzer/live/decay.h"

struct carrier {
    struct analysis *analysis;
    const struct earlier *earlier;
    uint32_t *functions; /* by the earlier number: one more than the new, or 0 */
    double keep;
    uint64_t random;
};

static struct weight fade(struct carrier *carrier, struct weight weight)
{
    double chance = (double)(hash_u64(hash_u64(++carrier->random)) >> 11) * 0x1p-53;
    uint64_t samples = (uint64_t)((double)weight.samples * carrier->keep + chance);
    return (struct weight){
        samples,
        (uint64_t)((double)weight.period / (double)weight.samples * (double)samples + 0.5)};
}

static uint32_t carry_function(const struct carrier *carrier, uint32_t id)
{
    if (!carrier->functions[id]) {
        const struct naming *old = &carrier->earlier->naming;
        struct naming *naming = &carrier->analysis->naming;
        struct function function = old->functions.items[id];
        function.name = intern_string(&naming->strings, intern_text(&old->strings, function.name));
        function.line = intern_string(&naming->strings, intern_text(&old->strings, function.line));
        carrier->functions[id] = naming_add_function(naming, function) + 1;
    }
    return carrier->functions[id] - 1;
}

static void carry_stacks(struct carrier *carrier, const struct stacks *from, struct stacks *to)
{
    AUTO(u32_vec_deinit) u32_vec keys = {0};
    for (uint32_t id = 0; id < from->weights.count; id++) {
        struct weight weight = fade(carrier, from->weights.items[id]);
        if (!weight.samples)
            continue;
        const uint32_t *run = intern_key(&from->runs, id);
        struct context context = context_of(&carrier->earlier->profile, run[STACK_CONTEXT]);
        keys.count = 0;
        vec_push(&keys, number_of_context(&carrier->analysis->profile.contexts, &context));
        vec_push(&keys, NO_ID);
        for (uint32_t i = STACK_LEAF; i < intern_length(&from->runs, id); i++)
            vec_push(&keys, carry_function(carrier, run[i]));
        stacks_add(to, keys.items, keys.count, weight);
    }
}

void decay_into(struct analysis *analysis, struct stacks *spots, const struct earlier *earlier,
                double keep, uint64_t *random)
{
    AUTO_FREE uint32_t *functions =
        must_calloc(earlier->naming.functions.count, sizeof(*functions));
    struct carrier carrier = {analysis, earlier, functions, keep, *random};
    vec_extend(&analysis->profile.parts, 1);
    VEC_EACH (part, &earlier->profile.parts)
        carry_stacks(&carrier, part, analysis->profile.parts.items);
    for (uint32_t id = 0; id < earlier->spots.weights.count; id++) {
        struct weight weight = fade(&carrier, earlier->spots.weights.items[id]);
        if (!weight.samples)
            continue;
        uint32_t spot[SPOT_WORDS];
        memcpy(spot, intern_key(&earlier->spots.runs, id), sizeof(spot));
        spot[SPOT_FUNCTION] = carry_function(&carrier, spot[SPOT_FUNCTION]);
        stacks_add(spots, spot, SPOT_WORDS, weight);
    }
    analysis_filter_functions(analysis);
    *random = carrier.random;
}

void earlier_deinit(struct earlier *earlier)
{
    profile_deinit(&earlier->profile);
    naming_deinit(&earlier->naming);
    stacks_deinit(&earlier->spots);
}
