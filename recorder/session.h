/* One run of the recorder, from the first check to the summary. */
#pragma once

#include "recorder/options.h"

/* Sets `exit_status` to the workload's where that is what the recorder should exit with. */
MUST_CHECK struct error *session_run(struct record_options *options, int *exit_status);
