#include "analyzer/profile/instructions.h"

uint64_t sampled_instructions_of(const struct profile *profile, const struct function *function,
                                 const bool *is_included, sampled_instruction_vec *instructions)
{
    uint64_t period = 0;
    VEC_EACH (part, &profile->parts) {
        for (uint32_t id = 0; id < intern_count(&part->table); id++) {
            const uint32_t *words = intern_key(&part->table, id);
            if (!is_included[context_of(profile, words[STACK_CONTEXT]).event] ||
                !profile_passes(profile, words))
                continue;
            uint32_t leaf = words[STACK_LEAF];
            const struct function *own = function_of_frame(&profile->naming, leaf);
            period += part->weights.items[id].period;
            if (own->name == function->name && own->object == function->object)
                vec_push(instructions,
                         (struct sampled_instruction){frame_of(&profile->frames, leaf).offset,
                                                      profile->naming.frames[leaf].offset,
                                                      part->weights.items[id]});
        }
    }
    return period;
}
