/* A flame graph as one SVG file, which is whole without its script. */
#pragma once

#include "analyzer/profile/folding.h"

struct flame_options {
    const char *title; /* NULL: the events */
    bool by_samples, is_difference, normalizes;
};

void flame_draw(const struct profile *profile, const struct folding *folding,
                const bool *is_included, const struct flame_options *options, struct buf *out);
