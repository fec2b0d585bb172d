/* What a reader on another machine needs to know about this one. */
#pragma once

#include "recorder/capture.h"
#include "recorder/clock.h"

/* Writes cmdline, evlist and features. `processes` are the target's, should a reader have to
 * filter. */
MUST_CHECK struct error *host_write_description(const struct capture *capture,
                                                const struct record_clock *clock,
                                                const struct segment_place *place,
                                                const struct idset *processes);
MUST_CHECK struct error *host_write_tracepoint_formats(const struct event_list *events,
                                                       struct sink *sink);
/* Writes the vdso and, `with_kernel`, the modules and kallsyms, unless its addresses are hidden. */
MUST_CHECK struct error *
host_write_kernel_files(struct sink *sink, const struct record_options *options, bool with_kernel);
