/* The kernel does not tell of munmap(), so a tree of a running process can only grow unless pruned.
 */
#pragma once

#include "analyzer/machine/map_tree.h"

/* Whether thousands of maps were added since it was last pruned. */
bool map_tree_is_overgrown(const struct map_tree *tree);
/*
 * A new tree, without the maps that were seen before `listed_ns` and overlap none of `present`.
 * Those of `present` must have a `seen_ns` above 0.
 */
struct map_tree *map_tree_pruned(const struct map_tree *tree, const struct map_tree *present,
                                 uint64_t listed_ns);
