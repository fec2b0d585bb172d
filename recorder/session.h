/* One run of the recorder, from the first check to the summary. */
#pragma once

#include "recorder/options.h"

/* The name of the process that records, for those who would signal it. */
#define RECORDER_NAME "dotperf-record"

/* Below 126, as for env(1) and timeout(1): the rest belong to the workload. */
enum { EXIT_OWN_FAILURE = 125 };

/* Sets `exit_status` to the workload's where that is what the recorder should exit with. */
MUST_CHECK struct error *session_run(struct record_options *options, int *exit_status);
