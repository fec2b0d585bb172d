#include "analyzer/profile/instructions.h"

uint64_t sampled_instructions_of(const struct profile *profile, const struct function *function,
                                 const bool *is_included, const struct event_group *group,
                                 sampled_instruction_vec *instructions)
{
    uint64_t period = 0;
    VEC_EACH (part, &profile->parts) {
        for (uint32_t id = 0; id < intern_count(&part->table); id++) {
            const uint32_t *words = intern_key(&part->table, id);
            uint32_t event = context_of(profile, words[STACK_CONTEXT]).event;
            if (!is_included[event] || !profile_passes(profile, words))
                continue;
            uint32_t leaf = words[STACK_LEAF];
            const struct function *own = function_of_frame(&profile->naming, leaf);
            size_t place = group ? event_group_place(group, event) : 0;
            period += place ? 0 : part->weights.items[id].period;
            if (own->name != function->name || own->object != function->object)
                continue;
            vec_push(instructions,
                     (struct sampled_instruction){
                         .offset = frame_of(&profile->frames, leaf).offset,
                         .from_start = profile->naming.frames[leaf].offset,
                         .is_call = frame_of(&profile->frames, leaf).flags & FRAME_RETURN});
            vec_last(instructions)->weights.of[place] = part->weights.items[id];
        }
    }
    return period;
}
