#include "analyzer/profile/spots.h"

void spots_collect(struct stacks *spots, const struct analysis *analysis)
{
    VEC_EACH (part, &analysis->profile.parts) {
        for (uint32_t id = 0; id < intern_count(&part->runs); id++) {
            const uint32_t *run = intern_key(&part->runs, id);
            const struct frame_name *name = &analysis->naming.frames[run[STACK_LEAF]];
            uint64_t offset = frame_of(&analysis->profile.frames, run[STACK_LEAF]).offset;
            const uint32_t spot[SPOT_WORDS] = {
                context_of(&analysis->profile, run[STACK_CONTEXT]).event, name->function,
                name->offset, (uint32_t)offset, (uint32_t)(offset >> 32)};
            if (analysis->passes_function[name->function])
                stacks_add(spots, spot, SPOT_WORDS, part->weights.items[id]);
        }
    }
}

void spots_select(const struct stacks *spots, const struct naming *naming,
                  const struct function *function, const bool *is_included, hot_spot_vec *selected)
{
    for (uint32_t id = 0; id < intern_count(&spots->runs); id++) {
        const uint32_t *spot = intern_key(&spots->runs, id);
        const struct function *own = &naming->functions.items[spot[SPOT_FUNCTION]];
        if (is_included[spot[SPOT_EVENT]] && own->name == function->name &&
            own->object == function->object)
            vec_push(selected, (struct hot_spot){(uint64_t)spot[SPOT_OFFSET_HIGH] << 32 |
                                                     spot[SPOT_OFFSET_LOW],
                                                 spot[SPOT_FROM_START], spots->weights.items[id]});
    }
}
