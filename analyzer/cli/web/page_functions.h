/* What the page says of single functions, beyond its call tree. */
#pragma once

#include "analyzer/cli/web/page_data.h"

/* The hottest functions' source and instructions, as annotate prints them. */
json_t *page_listings(const struct page_request *request);
/* The functions that were blocked for longest: on the critical path, or else in any thread. */
json_t *page_waits(const struct page_request *request);
