/* One HTML file that needs nothing else: a heat map, a flame graph and a table of functions. */
#pragma once

#include "analyzer/cli/web/page_data.h"

/* The analysis must have PAGE_DETAILS. Its stacks are used up. `title` may be NULL. */
void page_write(struct analysis *analysis, const char *title, struct buf *out);
