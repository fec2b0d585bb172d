/* The user's defaults: $XDG_CONFIG_HOME/dotperf/config, with a section for each command. */
#pragma once

#include "common/cli/command_line.h"
#include "common/options.h"

/* Appends a command's settings. */
MUST_CHECK struct error *config_read(const char *command, struct option_defaults *defaults);
/* options_parse(), with the settings of the command argv[0]. `defaults` must outlive the options.
 */
MUST_CHECK struct error *config_parse(struct option_defaults *defaults, struct command_line *line,
                                      int argc, char **argv);
