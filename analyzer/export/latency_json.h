/* The tables of `latency` as JSON. */
#pragma once

#include "analyzer/profile/latency.h"

void latency_add_json(const struct latency *latency, bool with_histograms, struct buf *out);
