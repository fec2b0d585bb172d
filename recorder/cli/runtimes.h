/* --runtimes for a command: the variables that have each runtime name its code. */
#pragma once

#include "recorder/options.h"

/* Sets them in this process, for the command to inherit, and says so. No thread may exist yet. */
void runtimes_set_variables(struct record_options *options);
