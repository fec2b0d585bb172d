/* Which tables make up a report in text, and in what order. */
#pragma once

#include "analyzer/cli/views/report.h"

struct report_layout {
    const struct row_request *request; /* settled */
    const struct event_orders *orders; /* empty, or in place of the request's keys */
    const struct table_options *table;
    bool is_for_reader; /* what is known to mislead is left out, unless it was asked for */
    bool may_summarize, has_usual_keys;
    bool as_hierarchy;
    bool with_threads; /* the profile then needs pids, tids and comms */
};

/* It may use up the profile's stacks. */
void report_lay_out(struct profile *profile, const struct report_layout *layout,
                    struct output *output);
