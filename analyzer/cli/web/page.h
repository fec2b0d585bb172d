/* One HTML file that needs nothing else: an overview, timelines, a flame graph and functions. */
#pragma once

#include "analyzer/cli/web/page_data.h"

void page_write(const struct page_request *request, struct buf *out);
