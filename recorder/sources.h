/* --sched, --syscalls, --locks and --block-io: the events that readers pair into intervals. */
#pragma once

#include "recorder/options.h"

/* For a struct record_options. */
extern const struct option_spec source_option_specs[];

/* Refuses the options with which one end of an interval would be missed. */
MUST_CHECK struct error *sources_check(const struct record_options *options);
/*
 * Appends their events. Where this user may not trace, --sched becomes --off-cpu and the other
 * three are cleared, with a warning and an entry in `missing_sources` for each.
 */
MUST_CHECK struct error *sources_add(struct record_options *options);
/* Whether other tasks than the target's have records, so that readers must tell them apart. */
bool sources_reach_beyond_target(const struct record_options *options);
/* Whether the maps of data are recorded, which name addresses and the variables of futexes. */
bool records_data_maps(const struct record_options *options);
