/* Recording as a command does it: with a workload, signals and messages, in a process of its own.
 */
#pragma once

#include "recorder/options.h"

/* Below 126, as for env(1) and timeout(1): the rest belong to the workload. */
enum { EXIT_OWN_FAILURE = 125 };

/*
 * Call it before any thread exists. Sets `exit_status` to the workload's where that is what the
 * recorder should exit with.
 */
MUST_CHECK struct error *record_as_command(struct record_options *options, int *exit_status);
