/* Options and values that mean one thing here and another in perf. docs/from-perf.md lists them. */
#pragma once

/*
 * What to tell a user who gave `value` to an option of `command` ("dotperf diff"), if the value is
 * one of perf's; otherwise NULL. `spelling` is as it was typed, and `name` is the long one, if any.
 */
const char *perf_meaning(const char *command, const char *spelling, const char *name,
                         const char *value);
