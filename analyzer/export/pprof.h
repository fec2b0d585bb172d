/* A profile for pprof, Pyroscope and Parca: a gzipped protocol buffer. */
#pragma once

#include "analyzer/export/destination.h"
#include "analyzer/profile/profile.h"

enum {
    PPROF_DETAILS = DETAIL_COMM | DETAIL_PROCESS | DETAIL_CALLERS | DETAIL_LINES,
    PPROF_ID_DETAILS = DETAIL_PID | DETAIL_TID, /* for the labels pid and tid */
};

/* Uses up the profile's stacks. */
MUST_CHECK struct error *pprof_export(const struct profile *profile, bool with_ids,
                                      struct destination *destination);
