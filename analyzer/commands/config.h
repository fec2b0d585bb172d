/* The user's defaults: $XDG_CONFIG_HOME/dotperf/config, with a section for each command. */
#pragma once

#include "common/error.h"
#include "common/vec.h"

/* Appends a command's settings as arguments, in the form that options_parse() takes. */
MUST_CHECK struct error *config_read(const char *command, const string_vec *all_commands,
                                     string_vec *arguments);
