/* Folded stacks, `comm;outer;...;leaf WEIGHT`, as flame graph tools take them. */
#pragma once

#include "analyzer/profile/analysis.h"
#include "analyzer/views/output.h"

/*
 * One line for each distinct stack of the events that `is_included` marks, sorted by name. The
 * analysis must have DETAIL_COMM and DETAIL_CALLERS. Its stacks are regrouped.
 */
void folded_print(struct analysis *analysis, const bool *is_included, bool by_samples,
                  struct output *output);
