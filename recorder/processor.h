/* What only a processor adds to samples: branches, weights, data sources and a group's counts. */
#pragma once

#include "recorder/options.h"

/* -b, -j, -W and --phys-data, for a struct record_options. */
extern const struct option_spec processor_option_specs[];

/* Refuses what the events cannot give. */
MUST_CHECK struct error *processor_check(const struct record_options *options);
/* Completes the attr of an event that has its rate and stacks, as its leader has already. */
void processor_configure(struct event *event, const struct record_options *options);
/* Lets cycles that the user named become cpu-clock. For a caller that will tell of it. */
void processor_allow_clock(struct event_list *events);
