/* Tracepoints, as tracefs lists them. */
#pragma once

#include "common/error.h"
#include "common/vec.h"

/*
 * Where tracefs is mounted, for the caller to free. If it is not, root gets a mount of its own,
 * whose path holds only in this process. The error says how to mount it.
 */
MUST_CHECK struct error *tracefs_find(char **root);
/* Appends "system:name" for each tracepoint that matches the two shell patterns. */
void tracefs_match(const char *root, const char *system_pattern, const char *name_pattern,
                   string_vec *names);
