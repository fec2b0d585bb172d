/* What a reader on another machine needs to know about this one. */
#pragma once

#include "recorder/capture.h"
#include "recorder/clock.h"

/* Writes cmdline, evlist, features and the formats of the recorded tracepoints. */
MUST_CHECK struct error *host_write_metadata(const struct capture *capture,
                                             const struct record_clock *clock, struct sink *sink);
/* Writes the vdso and, `with_kernel`, the modules and kallsyms, unless its addresses are hidden. */
MUST_CHECK struct error *
host_write_kernel_files(struct sink *sink, const struct record_options *options, bool with_kernel);
