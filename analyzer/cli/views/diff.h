/* The forms of a comparison. Rows that changed by less than `min_percent` are left out. */
#pragma once

#include "analyzer/cli/views/output.h"
#include "analyzer/profile/comparison.h"

void diff_print_text(const struct comparison *comparison, double min_percent,
                     struct output *output);
void diff_print_json(const struct comparison *comparison, double min_percent,
                     struct output *output);
/* Appends a row's keys, as inert text, each padded to its width. `widths` may be NULL. */
void diff_add_keys(struct buf *out, const struct comparison *comparison, const struct row *row,
                   const size_t *widths);
