/* What the page's script reads. assets/data.js describes it, and decodes it. */
#pragma once

#include "analyzer/profile/profile.h"
#include "analyzer/profile/tracks.h"
#include "common/json.h"

enum { PAGE_DETAILS = DETAIL_COMM | DETAIL_CALLERS | DETAIL_TIMELINE };

struct page_request {
    struct session *session;
    const struct profile *profile; /* with PAGE_DETAILS */
    const struct tracks *tracks;
    const char *title;    /* or NULL */
    string_vec arguments; /* with which report would read the same samples */
    bool annotates;

    /* For a comparison, of a prepared profile whose second input is the old one; otherwise NULL. */
    const bool *is_compared; /* by event */
    bool normalizes;
};

/* Returns the description, and appends the tables of numbers. */
json_t *page_data_build(const struct page_request *request, struct buf *tables);
