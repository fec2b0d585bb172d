/*
 * Applies --focus, --ignore, --hide and --show to a profile that is being built, so that no view
 * knows of them. Stacks are rewritten where they lie and keep their numbers. Trust is judged
 * between the first two steps, as a stack whose top is hidden would pass for a broken one.
 */
#pragma once

#include "analyzer/profile/profile.h"

/* What the scan must keep beside the `details` that a view asks for. */
uint32_t filtering_details(const struct session *session, uint32_t details, bool counts_branches);
/* Leaves of each stack that is refused only a leaf which profile_passes() refuses. */
MUST_CHECK struct error *filtering_choose(struct profile *profile, const struct session *session);
void filtering_hide(struct profile *profile, const struct session *session, bool keeps_inlined);
/* The scan made the timeline before any frame had a name. This needs the numbers of stacks. */
MUST_CHECK struct error *filtering_redo_timeline(struct profile *profile,
                                                 const struct session *session);
