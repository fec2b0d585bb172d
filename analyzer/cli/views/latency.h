/* The tables of `latency` as text. */
#pragma once

#include "analyzer/cli/views/output.h"
#include "analyzer/profile/latency.h"

struct latency_view {
    bool with_histograms;
    bool is_summary; /* nobody chose the keys: empty columns go, and on a terminal the light rows */
};

void latency_print_text(const struct latency *latency, const struct latency_view *view,
                        struct output *output);
