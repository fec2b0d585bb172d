/* What the recorder tells its user. */
#pragma once

#include "recorder/rotation.h"

#include <stdio.h>

/* One line, if privileges or limits made the recording other than was asked for. */
void say_limits(const struct capture *capture);
/* The last line: bytes, loss and cost. */
void say_outcome(const struct capture *capture, const struct summary *summary);
/* For --dry-run and --verbose. */
void print_plan(FILE *to, const struct plan *plan, const struct record_options *options);
/* In place of say_outcome(). */
void say_rotation_outcome(const struct capture *capture, const struct rotation *rotation);
