/* Decides what a reader must be told before believing a profile. A clean recording gets nothing. */
#pragma once

#include "analyzer/profile/profile.h"

/* Sets the warnings, `loss` and `is_complete` of a profile that has its tally. */
void judge_trust(struct profile *profile, const struct session *session);
/* The parts of that which concern names and lines, and stacks. */
void judge_names(struct profile *profile, const struct session *session);
void judge_stacks(struct profile *profile, const struct session *session);
