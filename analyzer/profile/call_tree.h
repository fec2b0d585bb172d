/* A call tree, built from the top and only as deep as will be shown. No I/O. */
#pragma once

#include "analyzer/samples/stacks.h"
#include "analyzer/symbols/naming.h"

/* Part of one stack of functions, to be read from `at` in steps of +1 or -1. */
struct call_path {
    const uint32_t *at;
    uint32_t length;
    int32_t step;
    struct weight weight;
};

typedef VEC(struct call_path) call_path_vec;

/* Each node is followed by its children, heaviest first. */
struct call_node {
    uint32_t name; /* in the naming's strings */
    uint32_t depth;
    struct weight weight;
    struct weight ending; /* of the paths that go no further */
    bool is_inlined;
    bool is_last; /* among its siblings */
};

typedef VEC(struct call_node) call_tree;

/* While it is built: the path, a copy, and two keys to sort by. */
enum { CALL_TREE_BYTES_PER_PATH = 2 * sizeof(struct call_path) + 32 };

/* Leaves out nodes lighter than `min_period`. Uses up `paths`. */
void call_tree_build(call_tree *tree, call_path_vec *paths, const struct naming *naming,
                     uint64_t min_period);
