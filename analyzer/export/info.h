/* What was recorded, and how far to trust it. The profile must be of that one recording. */
#pragma once

#include "analyzer/profile/profile.h"

/* What the profile needs. */
static inline uint32_t info_details(const struct read_options *options)
{
    return DETAIL_CALLERS | (options->inlined == CHOICE_YES ? 0 : DETAIL_NO_INLINED);
}

void info_add_text(const struct profile *profile, const struct recording *recording,
                   struct buf *out);
/* The same, with "# " before each line. */
void info_add_comments(const struct profile *profile, const struct recording *recording,
                       struct buf *out);
void info_add_json(const struct profile *profile, const struct recording *recording,
                   struct buf *out);

/* What info_add_json() prints. */
json_t *info_to_json(const struct profile *profile, const struct recording *recording);
/* Takes an array of those, one for each part of a folder, and prints them with their sums. */
void info_add_json_of_parts(json_t *parts, struct buf *out);
