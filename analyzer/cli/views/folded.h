/* Folded stacks, `comm;outer;...;leaf WEIGHT`, as flame graph tools take them. */
#pragma once

#include "analyzer/cli/views/output.h"
#include "analyzer/profile/folding.h"

void folded_print(const struct folding *folding, bool by_samples, size_t threads,
                  struct output *output);
