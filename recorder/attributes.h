/* Turning the recorder's options into perf_event_attr settings. */
#pragma once

#include "recorder/plan.h"

/* Whether events wait for the workload's exec, rather than for us to enable them. */
bool starts_at_exec(const struct record_options *options);

void configure_sampling(struct record_options *options, const struct plan *plan);
/* The caller frees each of these with event_deinit(). */
struct event ring_owner_event(const struct record_options *options);
struct event sideband_event(const struct record_options *options, const struct plan *plan);
struct event switch_event(const struct record_options *options, const struct plan *plan);
