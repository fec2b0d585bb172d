/* The recorder's command line. */
#pragma once

#include "common/cli/command_line.h"
#include "recorder/options.h"

#define RECORD_ALTERNATIVES TARGET_ALTERNATIVES, "event filter", "freq count", "threads num-thread"

/* `defaults` and `applied` may be NULL, and are as in struct command_line. */
MUST_CHECK struct error *record_options_parse(struct record_options *options,
                                              const struct option_defaults *defaults,
                                              struct applied_options *applied, int argc,
                                              char **argv);
