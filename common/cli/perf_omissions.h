/* What perf has and dotperf leaves out, each with one line that says what to use instead. */
#pragma once

#include <stdbool.h>

/* A table of these ends with a zeroed row. The first row that fits is taken. */
struct perf_omission {
    /* Globs, with commas: "report,sched *". "dotperf" is for perf's commands themselves. */
    const char *commands;
    /* With commas: "-U,--hide-unresolved". A word without dashes is a command or a subcommand. */
    const char *spellings;
    const char *advice;
};

extern const struct perf_omission perf_reading_omissions[], perf_recording_omissions[];

/* The advice for `spelling` after `command` ("dotperf report"), or NULL. --no-X counts as --X. */
const char *perf_omission_advice(const char *command, const char *spelling);
/* Whether `command` ("dotperf sched latency") is among `globs`, which are as in the table. */
bool command_is_among(const char *command, const char *globs);
/* Whether one of `globs`, which commas separate, matches `text`. */
bool globs_match(const char *globs, const char *text);
