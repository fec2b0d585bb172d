/*
 * A profile's stacks with each frame replaced by its functions, the inlined ones first. Stacks that
 * the filters refuse are gone, and those that became equal are one. Rows are counted from these.
 */
#pragma once

#include "analyzer/profile/profile.h"

/* A zeroed one is empty. A stack's words are a context, a data function or NO_ID, and functions. */
struct function_stacks {
    const struct profile *profile;
    stack_parts parts;
};

void function_stacks_build(struct function_stacks *stacks, const struct profile *profile);
/* The same in half the memory, as it leaves the profile's own parts empty. */
void function_stacks_take(struct function_stacks *stacks, struct profile *profile);
void function_stacks_deinit(struct function_stacks *stacks);
