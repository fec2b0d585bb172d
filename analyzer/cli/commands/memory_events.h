/* The events with which `mem record` samples loads and stores on this processor. */
#pragma once

#include "recorder/cli/arguments.h"

struct memory_request {
    bool loads, stores;     /* neither: both */
    uint64_t least_latency; /* in cycles; 0: not given */
};

/* The command line of `mem record`, which fills in `request`. */
struct record_variant memory_variant(struct memory_request *request);
/* Adds the events, unless -e named some. In `applied`, they replace the request's own options. */
MUST_CHECK struct error *memory_add_events(const struct memory_request *request,
                                           struct event_list *events,
                                           struct applied_options *applied);
