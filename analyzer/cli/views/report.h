/* The forms of a report. */
#pragma once

#include "analyzer/cli/views/output.h"
#include "analyzer/profile/rows.h"
#include "common/json.h"

struct table_options {
    bool show_samples, show_period, no_header;
    const char *separator; /* NULL: aligned columns */
};

void report_print_text(const struct rows *rows, const struct table_options *options,
                       struct output *output);
void report_print_json(const struct rows *rows, struct output *output);

json_t *key_value_to_json(const struct analysis *analysis, const struct sort_key *key,
                          uint32_t value);
json_t *warnings_to_json(const struct warnings *warnings);
/* Sets KEY, KEY_path and, under `build_id_key`, the build-id or null. */
void json_set_object(json_t *row, const char *key, const char *build_id_key,
                     const struct object *object);
