/* Folded stacks as an input: lines of "outer;inner;leaf COUNT". docs/folded.md specifies them. */
#pragma once

#include "analyzer/input/recording.h"

#define MAX_FOLDED_BYTES (4 * GIB)

enum likeness { NOT_FOLDED, MAYBE_FOLDED, SURELY_FOLDED };

/* By the first bytes of a file, which `is_all` of it or not. */
enum likeness folded_likeness(const char *start, size_t size, bool is_all);
/* Fills in `recording->counted` and the events. */
MUST_CHECK struct error *folded_open(struct recording *recording, const struct blob *file);
