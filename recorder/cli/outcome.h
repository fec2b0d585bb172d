/* What the recorder tells its user. */
#pragma once

#include "recorder/capture.h"

#include <stdio.h>

/* One line, if privileges or limits made the recording other than was asked for. */
void say_limits(const struct capture *capture);
/* The last line: bytes, loss and cost. */
void say_outcome(const struct capture *capture, const struct summary *summary);
/* For --dry-run and --verbose. */
void print_plan(FILE *to, const struct plan *plan, const struct record_options *options);
