/* A profile for pprof, Pyroscope and Parca: a gzipped protocol buffer. */
#pragma once

#include "analyzer/cli/views/destination.h"
#include "analyzer/profile/analysis.h"

enum {
    PPROF_DETAILS = DETAIL_COMM | DETAIL_PROCESS | DETAIL_CALLERS | DETAIL_LINES,
    PPROF_ID_DETAILS = DETAIL_PID | DETAIL_TID, /* for the labels pid and tid */
};

/* Uses up the analysis's stacks. */
MUST_CHECK struct error *pprof_export(struct analysis *analysis, bool with_ids,
                                      struct destination *destination);
