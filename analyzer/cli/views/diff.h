/* The forms of a comparison. */
#pragma once

#include "analyzer/cli/views/output.h"
#include "analyzer/profile/comparison.h"

struct diff_view {
    double min_percent; /* rows that changed by less are left out */
    bool only_old;      /* and so are those that the old recording lacks */
    bool no_header, with_ratio;
};

void diff_print_text(const struct comparison *comparison, const struct diff_view *view,
                     struct output *output);
void diff_print_json(const struct comparison *comparison, const struct diff_view *view,
                     struct output *output);
/* Appends a row's keys, as inert text, each padded to its width. `widths` may be NULL. */
void diff_add_keys(struct buf *out, const struct comparison *comparison, const struct row *row,
                   const size_t *widths);
