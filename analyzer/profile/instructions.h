/* The sampled instructions of one function, for annotating it. */
#pragma once

#include "analyzer/profile/profile.h"

struct sampled_instruction {
    uint64_t offset; /* as in a frame */
    uint64_t from_start;
    struct weight weight;
};

typedef VEC(struct sampled_instruction) sampled_instruction_vec;

/*
 * Appends those in functions of the same name and object as this one, in the events that
 * `is_included` marks. One may be appended several times. Returns the period of those events in all
 * functions.
 */
uint64_t sampled_instructions_of(const struct profile *profile, const struct function *function,
                                 const bool *is_included, sampled_instruction_vec *instructions);
