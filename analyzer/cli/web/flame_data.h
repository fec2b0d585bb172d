/* Every frame of a flame graph, packed for its script. assets/flame_data.js describes the form. */
#pragma once

#include "analyzer/cli/web/flame_tree.h"

/* Appends an element. It thins a tree that would not fit in a few MB. */
void flame_data_add(struct buf *out, struct flame_tree *tree);
