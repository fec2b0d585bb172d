/* What the page's script reads. assets/data.js describes it, and decodes it. */
#pragma once

#include "analyzer/profile/analysis.h"
#include "common/json.h"

enum { PAGE_DETAILS = DETAIL_COMM | DETAIL_CALLERS | DETAIL_TIMELINE };

/* Returns the description, and appends the tables of numbers. Uses up the analysis's stacks. */
json_t *page_data_build(struct analysis *analysis, struct buf *tables);
