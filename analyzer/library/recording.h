/* The inside of a dotperf_recording, for the handles that are opened from one. */
#pragma once

#include "analyzer/library/facade.h"
#include "analyzer/profile/sums.h"
#include "format/fields.h"

#include <stdatomic.h>

struct dotperf_recording {
    atomic_size_t references;
    struct host host;
    char *path;
    struct read_options options;
    struct session session;
    struct field_formats field_formats;

    pthread_mutex_t lock; /* for building profiles and namings, and for all below */
    struct intern told;   /* the warnings that the host has had */
    bool has_ordered, has_detailed, has_sums;
    struct profile ordered, summed;
    struct sums sums;
    struct naming detailed;
};

/* dotperf_close() is the inverse. */
dotperf_recording *recording_retain(dotperf_recording *recording);

/* Builds a profile for the caller to free, and passes on its warnings if `tells`. `keying` may be
 * NULL. */
MUST_CHECK struct error *recording_build_profile(dotperf_recording *recording, uint32_t details,
                                                 const struct keying *keying, bool tells,
                                                 struct profile *profile);
/*
 * The one profile that cursors and tables share, with slices and stack numbers. Its naming has
 * neither inlined functions nor lines. It is built on the first call, and lives as long as the
 * recording.
 */
MUST_CHECK struct error *recording_ordered_profile(dotperf_recording *recording,
                                                   const struct profile **profile);
/* The names of that profile's frames with both of those, likewise. */
MUST_CHECK struct error *recording_detailed_naming(dotperf_recording *recording,
                                                   const struct naming **naming);
/* Its sums, likewise. Their warnings are not passed on. */
MUST_CHECK struct error *recording_sums(dotperf_recording *recording, const struct sums **sums);
