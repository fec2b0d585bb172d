/* Choosing running processes by user, name and descent. */
#pragma once

#include "common/environment.h"
#include "recorder/events/target.h"

/* For -u: a name from /etc/passwd, or a number. Takes a struct target. */
MUST_CHECK struct error *target_parse_user(void *target, const char *value);
/*
 * Adds the processes that -u, --name and --tree now stand for, to `pids` and `processes`. This
 * process and its descendants are never among them.
 */
void target_gather(struct target *target);
/* Warns of processes that had to be left out, and of a -p whose children do the work. */
void target_warn(const struct target *target, const struct environment *environment);
