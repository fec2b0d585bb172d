/*
 * A treap, ordered by start address and heaped by a hash of it. Shared nodes are copied on write.
 *
 * While its maps are few and none overlaps another, a tree is only a pile: both children of a node
 * are the tree that it was added to. A search needs no other rule, and a map costs one node where
 * the treap would copy a path. Most short-lived processes never need more.
 */
#include "analyzer/machine/map_tree.h"

#include "common/map64.h"

#include <stdlib.h>

enum { MAX_PILE = 8 };

struct map_tree {
    struct map map;
    struct map_tree *left, *right;
    uint32_t references;
    uint32_t priority : 28;
    uint32_t pile_height : 4; /* 0 in the treap */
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
    if (!tree->pile_height)
        map_tree_release(tree->right);
    free(tree);
}

static struct map_tree *new_node(struct map map)
{
    struct map_tree *node = must_malloc(sizeof(*node));
    *node = (struct map_tree){
        .map = map, .references = 1, .priority = hash_u64(hash_u64(map.start)) & 0xfffffff};
    return node;
}

/* Trades a reference to `node` for the only one to an equal node. */
static struct map_tree *unshared(struct map_tree *node)
{
    if (node->references == 1)
        return node;
    node->references--;
    struct map_tree *copy = must_malloc(sizeof(*copy));
    *copy = (struct map_tree){
        node->map, map_tree_retain(node->left), map_tree_retain(node->right), 1, node->priority, 0};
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

static struct map_tree *treap_insert(struct map_tree *tree, const struct map *map)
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

static bool overlaps(const struct map_tree *tree, const struct map *map)
{
    while (tree && (map->end <= tree->map.start || map->start >= tree->map.end))
        tree = map->end <= tree->map.start ? tree->left : tree->right;
    return tree;
}

/* Trades a reference to a tree for one to a treap of the same maps. */
static struct map_tree *without_pile(struct map_tree *tree)
{
    if (!tree || !tree->pile_height)
        return tree;
    const struct map map = tree->map;
    struct map_tree *rest = map_tree_retain(tree->left);
    map_tree_release(tree);
    return treap_insert(without_pile(rest), &map);
}

struct map_tree *map_tree_insert(struct map_tree *tree, const struct map *map)
{
    if (tree && (!tree->pile_height || tree->pile_height == MAX_PILE || overlaps(tree, map)))
        return treap_insert(without_pile(tree), map);
    struct map_tree *node = new_node(*map);
    node->left = node->right = tree;
    node->pile_height = ((tree ? tree->pile_height : 0) + 1U) & 0xf;
    return node;
}

const struct map *map_tree_find(const struct map_tree *tree, uint64_t address)
{
    while (tree && (address < tree->map.start || address >= tree->map.end))
        tree = address < tree->map.start ? tree->left : tree->right;
    return tree ? &tree->map : NULL;
}

bool map_tree_is_small(const struct map_tree *tree)
{
    return tree && tree->pile_height;
}

uint64_t map_tree_end(const struct map_tree *tree)
{
    uint64_t end = 0;
    for (; tree; tree = tree->right)
        end = max_u64(end, tree->map.end);
    return end;
}

uint64_t map_tree_latest_in(const struct map_tree *tree, uint64_t start, uint64_t end)
{
    if (!tree)
        return 0;
    uint64_t latest = tree->map.start < end && tree->map.end > start ? tree->map.seen_ns : 0;
    if (tree->pile_height)
        return max_u64(latest, map_tree_latest_in(tree->left, start, end));
    if (start < tree->map.start)
        latest = max_u64(latest, map_tree_latest_in(tree->left, start, end));
    if (end > tree->map.end)
        latest = max_u64(latest, map_tree_latest_in(tree->right, start, end));
    return latest;
}
