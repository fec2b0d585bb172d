/* "Did you mean": the names nearest to a misspelt one. */
#pragma once

#include "common/error.h"
#include "common/vec.h"

/* Adds "did you mean ...?" to `error` if any candidate is close to `typed`, else `otherwise`. */
MUST_CHECK struct error *error_suggest(struct error *error, const char *typed,
                                       const string_vec *candidates, const char *otherwise);
