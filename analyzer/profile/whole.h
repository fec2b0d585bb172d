/* What a recording weighs without the filters that pick tasks and code. */
#pragma once

#include "analyzer/profile/keying.h"

/*
 * Builds a profile whose `tally.events` are those weights. Only the filters on
 * events, CPUs and time apply, and the weight of `keying`. The session must have no other user.
 */
MUST_CHECK struct error *profile_build_whole(struct profile *profile, struct session *session,
                                             const struct keying *keying, bool merges_twins);
