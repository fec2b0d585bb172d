/* A recording as tables. The profile needs DETAIL_STACK_NUMBERS. The arguments must outlive them.
 */
#pragma once

#include "analyzer/export/arrow.h"
#include "analyzer/profile/profile.h"

/* The samples, in time order. */
MUST_CHECK struct error *arrow_samples_open(struct arrow_source *source,
                                            const struct profile *profile,
                                            const struct session *session, bool has_views);
/* The stacks, by number. `naming` is of the profile's frames. */
void arrow_stacks_open(struct arrow_source *source, const struct profile *profile,
                       const struct naming *naming);
