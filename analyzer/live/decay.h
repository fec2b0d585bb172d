/* Carrying a share of a live profile into its next step. What no stack refers to is left behind. */
#pragma once

#include "analyzer/profile/spots.h"

struct earlier {
    struct profile profile;
    struct naming naming;
    struct stacks spots;
};

/*
 * Both profiles must be regrouped. Counts are rounded up or down by chance, from `random`, so that
 * rare stacks fade at the same rate as common ones, and do not stay for ever.
 */
void decay_into(struct analysis *analysis, struct stacks *spots, const struct earlier *earlier,
                double keep, uint64_t *random);
void earlier_deinit(struct earlier *earlier);
