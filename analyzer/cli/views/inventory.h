/* What a recording holds, apart from its samples' names. */
#pragma once

#include "analyzer/cli/views/output.h"
#include "analyzer/profile/profile.h"

/* Counts its records by type. The profile needs DETAIL_SIDEBAND_SLICES, so that all are checked. */
MUST_CHECK struct error *inventory_add_counts(const struct profile *profile,
                                              const struct recording *recording, struct buf *out);
/* Prints each record as it is stored, with its bytes. A profile must have been built, as for that.
 */
MUST_CHECK struct error *inventory_dump(const struct recording *recording, struct output *output);
/* Where each CPU is, as # comments. */
void inventory_add_topology(const struct recording *recording, struct buf *out);
