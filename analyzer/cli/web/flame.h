/* A flame graph as one SVG file, which is whole without its script. */
#pragma once

#include "analyzer/profile/folding.h"

struct flame_options {
    const char *title; /* NULL: the events */
    bool by_samples, normalizes;
};

/* It adds to the profile's warnings what makes a comparison doubtful, and draws them all. */
void flame_draw(struct profile *profile, const struct folding_options *stacks,
                const struct flame_options *options, struct buf *out);
