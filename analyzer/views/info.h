/* What was recorded, and how far to trust it. */
#pragma once

#include "analyzer/profile/analysis.h"
#include "analyzer/views/output.h"

void info_print_text(const struct analysis *analysis, struct output *output);
void info_print_json(const struct analysis *analysis, struct output *output);
