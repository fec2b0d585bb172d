/*
 * The dotperf-record that is installed beside this program. If it has been given capabilities, as
 * by setcap, then it does the recording for `record` and `top`.
 */
#pragma once

#include "recorder/cli/arguments.h"

/* For the caller to free. */
char *sibling_path(void);

/*
 * If it has capabilities, fills `argv` with the command line that makes it do as `applied` and the
 * command of `options` say, ending with NULL. Otherwise it settles `options`, and leaves `argv`
 * empty.
 */
MUST_CHECK struct error *settle_or_hand_over(struct record_options *options,
                                             const struct applied_options *applied,
                                             string_vec *argv);
/* Returns only if it fails. */
MUST_CHECK struct error *sibling_become(const string_vec *argv);
