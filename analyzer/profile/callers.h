/* Which function of a stack asked for what the runtime and the kernel then did. */
#pragma once

#include "analyzer/profile/profile.h"

/* Set `profile`, which must have its names, in a zeroed one. For one thread. */
struct callers {
    const struct profile *profile;
    VEC(uint8_t) roles; /* by function, as far as they have been looked at */
};

/*
 * The function of the innermost frame that is outside the kernel and the runtime libraries; or, if
 * `in_kernel`, of the innermost in the kernel that does not lock, switch or trace. NO_ID for none.
 */
uint32_t callers_find(struct callers *callers, const uint32_t *frames, size_t depth,
                      bool in_kernel);
void callers_deinit(struct callers *callers);
