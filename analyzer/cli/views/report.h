/* The forms of a report. */
#pragma once

#include "analyzer/cli/views/output.h"
#include "analyzer/profile/rows.h"

struct table_options {
    bool show_samples, show_period, no_header;
    const char *separator; /* NULL: aligned columns */
};

void report_print_text(const struct rows *rows, const struct table_options *options,
                       struct output *output);
void report_print_json(const struct rows *rows, struct output *output);
/* RFC 4180, with plain numbers. */
void report_print_csv(const struct rows *rows, bool with_header, struct output *output);
