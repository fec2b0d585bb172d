/* One HTML file that needs nothing else: a heat map, a flame graph and a table of functions. */
#pragma once

#include "analyzer/cli/web/page_data.h"

/* The profile must have PAGE_DETAILS. `title` may be NULL. */
void page_write(const struct session *session, const struct profile *profile, const char *title,
                struct buf *out);
