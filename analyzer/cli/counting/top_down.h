/*
 * The first level of top-down analysis. In each cycle a core has a few slots in which to issue
 * operations, and each slot is retiring, bad speculation, frontend bound or backend bound.
 */
#pragma once

#include "analyzer/cli/counting/results.h"

/* Appends its events, or says why it cannot. `sums_cores`: all that runs on a core is in one row.
 */
MUST_CHECK struct error *top_down_add(struct event_list *list, bool sums_cores);
/* Appends them only where they take no counter from other events. */
MUST_CHECK struct error *top_down_add_free(struct event_list *list);
/* The share of the slots that goes in this event's row, if it is one of those and all have run. */
struct rate top_down_share(const struct results *results, size_t group, size_t event);
