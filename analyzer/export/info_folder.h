/* What `info --json` says of segments, and of the parts of a folder. */
#pragma once

#include "analyzer/input/recording.h"

void info_set_segments(json_t *info, const struct recording *recording);
/* One description for an array of them, which it lists under `parts` if there are several. */
json_t *info_sum_parts(json_t *parts);
