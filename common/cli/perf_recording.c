/* What is left out of perf's commands that measure, and the commands that are left out whole. */
#include "common/cli/perf_omissions.h"

const struct perf_omission perf_recording_omissions[] = {
    {"dotperf", "c2c", "use 'dotperf mem record' and 'dotperf mem contention'"},
    {0},
};
