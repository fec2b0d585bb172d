/* What the page's script reads. assets/data.js describes it, and decodes it. */
#pragma once

#include "analyzer/profile/profile.h"
#include "common/json.h"

enum { PAGE_DETAILS = DETAIL_COMM | DETAIL_CALLERS | DETAIL_TIMELINE };

/* Returns the description, and appends the tables of numbers. */
json_t *page_data_build(const struct session *session, const struct profile *profile,
                        struct buf *tables);
