/* The sampled instructions, for annotating, which regrouping the stacks would lose. */
#pragma once

#include "analyzer/profile/analysis.h"

/* The words of a spot, in a struct stacks. */
enum { SPOT_EVENT, SPOT_FUNCTION, SPOT_FROM_START, SPOT_OFFSET_LOW, SPOT_OFFSET_HIGH, SPOT_WORDS };

struct hot_spot {
    uint64_t offset; /* as in a frame */
    uint64_t from_start;
    struct weight weight;
};
typedef VEC(struct hot_spot) hot_spot_vec;

/* Adds the leaves of stacks that have not been regrouped yet. */
void spots_collect(struct stacks *spots, const struct analysis *analysis);
/* Appends those in functions of the same name and object as this one. */
void spots_select(const struct stacks *spots, const struct naming *naming,
                  const struct function *function, const bool *is_included, hot_spot_vec *selected);
