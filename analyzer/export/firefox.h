/* A timeline for the Firefox Profiler, in its "processed" JSON format. */
#pragma once

#include "analyzer/export/destination.h"
#include "analyzer/profile/profile.h"

enum { FIREFOX_DETAILS = DETAIL_CALLERS | DETAIL_LINES | DETAIL_SLICES };

/* The viewer reads a profile as one string, and Chromium has none that is longer. */
#define FIREFOX_MOST_BYTES (512 * MIB)

/* The profile must be of this session alone. `json_bytes` gets the size before compression. */
MUST_CHECK struct error *firefox_export(const struct session *session,
                                        const struct profile *profile, bool compresses,
                                        struct destination *destination, uint64_t *json_bytes);
