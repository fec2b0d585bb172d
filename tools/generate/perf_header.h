/* What comes before and after the records of a perf.data. */
#pragma once

#include "tools/generate/plan.h"

void describe_perf_data(const struct features *features, struct perf_event_attr attr,
                        uint64_t streams, uint64_t data_bytes, struct buf *head, struct buf *tail);
