/* Turns the scan's raw cells into text, and adds those that need the names of frames. */
#pragma once

#include "analyzer/profile/cell_reader.h"

/* For a profile that has its names. It replaces the contexts, as a caller tells stacks apart. */
void profile_settle_cells(struct profile *profile, struct session *session,
                          const struct cell_plan *plan);
/* The number that `profile` gives to some cells of another. */
uint32_t profile_adopt_cells(struct profile *profile, const struct profile *other, uint32_t cells);
