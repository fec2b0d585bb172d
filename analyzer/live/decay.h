/* Keeping a share of the last step's samples in a live profile. */
#pragma once

#include "analyzer/profile/profile.h"

/*
 * The last step of building a live profile. Each stack of `earlier`, which is of the same session,
 * keeps about `keep` of its samples, rounded by chance so that rare ones fade too. Callers keep
 * only their functions. `random` is a seed, which it moves on.
 */
void profile_inherit(struct profile *profile, const struct profile *earlier, double keep,
                     uint64_t *random);
