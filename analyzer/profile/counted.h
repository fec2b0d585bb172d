/* What stands in for the scan, the naming and the judging, if the input is already counted. */
#pragma once

#include "analyzer/profile/cell_reader.h"

/* Refuses keys and weights that such an input cannot give, and appends the names of its fields. */
MUST_CHECK struct error *counted_check_keying(const struct recording *recording,
                                              const struct keying *keying, string_vec *fields);
/* As profile_scan(), into a profile that has only its details. `plan` may be NULL. */
MUST_CHECK struct error *counted_scan(struct profile *profile, struct session *session,
                                      const struct filter *filter, const struct cell_plan *plan);
/* As naming_run(), for the frames of that profile. */
void counted_name(struct naming *naming, const struct profile *profile, struct session *session,
                  bool with_inlined);
void counted_judge(struct profile *profile);

/* Whether it stands for callees that were left out. Its stacks count only as others' children. */
static inline bool function_is_elided(const struct function *function)
{
    return function->object == OBJECT_TRUNCATED && function->quality == NAME_NONE;
}
