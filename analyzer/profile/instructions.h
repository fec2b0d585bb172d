/* The sampled instructions of one function, for annotating it. */
#pragma once

#include "analyzer/profile/groups.h"

struct sampled_instruction {
    uint64_t offset; /* as in a frame */
    uint64_t from_start;
    bool is_call; /* its callee is hidden, and the offsets are those of its last byte */
    struct group_weights weights; /* all in the first, unless there is a group */
};

typedef VEC(struct sampled_instruction) sampled_instruction_vec;

/*
 * Appends those in functions of the same name and object as this one, in the events that
 * `is_included` marks. One may be appended several times. Returns the period of those events in all
 * functions; of a `group`, which may be NULL, only its leader's.
 */
uint64_t sampled_instructions_of(const struct profile *profile, const struct function *function,
                                 const bool *is_included, const struct event_group *group,
                                 sampled_instruction_vec *instructions);
