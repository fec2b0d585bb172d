/* What was recorded, and how far to trust it. */
#pragma once

#include "analyzer/cli/views/output.h"
#include "analyzer/profile/analysis.h"

void info_print_text(const struct analysis *analysis, struct output *output);
/* The text, with "# " before each line, to go above another view. */
void info_print_comments(const struct analysis *analysis, struct output *output);
void info_print_json(const struct analysis *analysis, struct output *output);
