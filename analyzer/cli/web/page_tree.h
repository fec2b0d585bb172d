/* The page's call tree: every folded stack ends at one of a bounded number of nodes. */
#pragma once

#include "analyzer/profile/folding.h"

/* A node comes after its parent. A root has none, and its label is an event's number. */
struct page_node {
    uint32_t parent, label;
    struct weight self, old;
};

struct page_tree {
    VEC(struct page_node) nodes;
    u32_vec node_of_stack;
    u32_vec labels;         /* those of the folding that nodes use; NO_ID stands for rare calls */
    uint64_t least_samples; /* paths that were worth fewer were cut; 0 if none was */
    uint64_t rare_samples;  /* in such paths */
};

/* The folding's stacks must begin with their events, whose `totals` say what is heavy. */
void page_tree_build(struct page_tree *tree, const struct folding *folding,
                     const struct weight *totals);
void page_tree_deinit(struct page_tree *tree);
