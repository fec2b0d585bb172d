/* What is left out of perf's commands that read a recording. */
#include "common/cli/perf_omissions.h"

const struct perf_omission perf_reading_omissions[] = {
    {"script", "-g,--gen-script,-s,--script",
     "for a script of your own, use 'dotperf script --json' or the Python module"},
    {0},
};
