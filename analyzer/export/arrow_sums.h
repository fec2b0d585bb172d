/* A recording's sums as tables, each of one batch. */
#pragma once

#include "analyzer/export/arrow.h"
#include "analyzer/profile/sums.h"

/* `name` is summary, functions, stacks or samples. The sums and the recording must outlive it. */
MUST_CHECK struct error *arrow_sums_open(struct arrow_source *source, const char *name,
                                         const struct sums *sums,
                                         const struct recording *recording);
