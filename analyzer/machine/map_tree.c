/* A treap, ordered by start address and heaped by a hash of it. Shared nodes are copied on write.
 */
#include "analyzer/machine/map_tree.h"

#include "common/map64.h"

#include <stdlib.h>

struct map_tree {
    struct map map;
    struct map_tree *left, *right;
    uint32_t references, priority;
};

struct map_tree *map_tree_retain(struct map_tree *tree)
{
    if (tree)
        tree->references++;
    return tree;
}

void map_tree_release(struct map_tree *tree)
{
    if (!tree || --tree->references)
        return;
    map_tree_release(tree->left);
    map_tree_release(tree->right);
    free(tree);
}

static struct map_tree *new_node(struct map map)
{
    struct map_tree *node = must_malloc(sizeof(*node));
    *node = (struct map_tree){
        .map = map, .references = 1, .priority = (uint32_t)hash_u64(hash_u64(map.start))};
    return node;
}

/* Trades a reference to `node` for the only one to an equal node. */
static struct map_tree *unshared(struct map_tree *node)
{
    if (node->references == 1)
        return node;
    node->references--;
    struct map_tree *copy = must_malloc(sizeof(*copy));
    *copy = (struct map_tree){node->map, map_tree_retain(node->left), map_tree_retain(node->right),
                              1, node->priority};
    return copy;
}

/* Into the maps that start below `address` and the rest. The edges along the cut are unshared. */
static void split(struct map_tree *tree, uint64_t address, struct map_tree **below,
                  struct map_tree **rest)
{
    while (tree) {
        struct map_tree *node = unshared(tree);
        if (node->map.start < address) {
            *below = node;
            below = &node->right;
            tree = node->right;
        } else {
            *rest = node;
            rest = &node->left;
            tree = node->left;
        }
    }
    *below = *rest = NULL;
}

static struct map_tree *join(struct map_tree *low, struct map_tree *high)
{
    if (!low || !high)
        return low ? low : high;
    if (low->priority > high->priority) {
        low = unshared(low);
        low->right = join(low->right, high);
        return low;
    }
    high = unshared(high);
    high->left = join(low, high->left);
    return high;
}

static struct map *highest(struct map_tree *tree)
{
    while (tree && tree->right)
        tree = tree->right;
    return tree ? &tree->map : NULL;
}

struct map_tree *map_tree_insert(struct map_tree *tree, const struct map *map)
{
    struct map_tree *below, *covered, *above;
    split(tree, map->start, &below, &above);
    split(above, map->end, &covered, &above);
    struct map *before = highest(below), *last = covered ? highest(covered) : before;
    if (last && last->end > map->end) {
        struct map remainder = *last;
        remainder.start = map->end;
        above = join(new_node(remainder), above);
    }
    if (before && before->end > map->start)
        before->end = map->start;
    map_tree_release(covered);
    return join(join(below, new_node(*map)), above);
}

const struct map *map_tree_find(const struct map_tree *tree, uint64_t address)
{
    while (tree && (address < tree->map.start || address >= tree->map.end))
        tree = address < tree->map.start ? tree->left : tree->right;
    return tree ? &tree->map : NULL;
}

uint64_t map_tree_end(const struct map_tree *tree)
{
    return tree ? highest((struct map_tree *)tree)->end : 0;
}

uint64_t map_tree_latest_in(const struct map_tree *tree, uint64_t start, uint64_t end)
{
    if (!tree)
        return 0;
    uint64_t latest = tree->map.start < end && tree->map.end > start ? tree->map.seen_ns : 0;
    if (start < tree->map.start)
        latest = max_u64(latest, map_tree_latest_in(tree->left, start, end));
    if (end > tree->map.end)
        latest = max_u64(latest, map_tree_latest_in(tree->right, start, end));
    return latest;
}
