/* Samples in time order for programs: a JSON object, or a row of CSV, on each line. */
#pragma once

#include "analyzer/cli/views/output.h"
#include "analyzer/profile/profile.h"

struct script_data_options {
    bool as_csv, hides_callers, with_lines;
};

/* What the profile needs. */
uint32_t script_data_details(const struct script_data_options *options,
                             const struct session *session);
MUST_CHECK struct error *script_data_print(const struct session *session,
                                           const struct profile *profile,
                                           const struct script_data_options *options,
                                           struct output *output);
