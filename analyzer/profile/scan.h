/*
 * The parallel scan: one pass over every sample, in no particular order, that counts them by
 * stack. Workers take chunks and count into tables of their own.
 */
#pragma once

#include "analyzer/profile/profile.h"

/*
 * Fills in the first part of a profile, which has no names yet. Damage that it finds is added to
 * the recording's warnings. `filter` takes the place of the session's.
 */
MUST_CHECK struct error *profile_scan(struct profile *profile, struct session *session,
                                      const struct filter *filter, uint32_t details);
/* The same with the session's filter, and with what a plan takes from the samples. */
struct cell_plan;
MUST_CHECK struct error *profile_scan_keyed(struct profile *profile, struct session *session,
                                            uint32_t details, const struct cell_plan *plan);

static inline uint32_t number_of_context(struct intern *contexts, const struct context *context)
{
    uint32_t key[sizeof(*context) / sizeof(uint32_t)];
    memcpy(key, context, sizeof(key));
    return intern_add(contexts, key, ARRAY_SIZE(key));
}
