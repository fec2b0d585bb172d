/*
 * A tree is a pile of the latest maps on top of a treap of the others. The treap is ordered by
 * start address and heaped by a hash of it, and its shared nodes are copied on write.
 *
 * A map on the pile costs one layer, where the treap would copy a path. A full pile goes into the
 * treap all at once, so its maps share those copies. Most short-lived processes never fill one.
 * The highest layer that holds an address is its map, with the bounds that it has now.
 */
#include "analyzer/machine/map_tree.h"

#include "analyzer/machine/map_pruning.h"
#include "common/map64.h"

#include <stdlib.h>

/* A high pile saves memory and slows searches, so it is for trees that keep changing. */
enum { LOW_PILE = 8, HIGH_PILE = 64, ADDITIONS_PER_LAYER = 64, MAX_ADDITIONS = UINT16_MAX };

struct node {
    struct map map;
    struct node *left, *right;
    uint32_t references, priority;
};

/* The top layer of the pile. */
struct map_tree {
    struct map map;
    union {
        struct map_tree *below;
        struct node *treap; /* at height 1: NULL, or one that holds `map` too */
    };
    uint32_t references;
    uint16_t height, additions;
};

static struct node *node_retain(struct node *node)
{
    if (node)
        node->references++;
    return node;
}

static void node_release(struct node *node)
{
    if (!node || --node->references)
        return;
    node_release(node->left);
    node_release(node->right);
    free(node);
}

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
    if (tree->height > 1)
        map_tree_release(tree->below);
    else
        node_release(tree->treap);
    free(tree);
}

static struct node *new_node(struct map map)
{
    struct node *node = must_malloc(sizeof(*node));
    *node = (struct node){
        .map = map, .references = 1, .priority = (uint32_t)hash_u64(hash_u64(map.start))};
    return node;
}

/* Trades a reference to `node` for the only one to an equal node. */
static struct node *unshared(struct node *node)
{
    if (node->references == 1)
        return node;
    node->references--;
    struct node *copy = must_malloc(sizeof(*copy));
    *copy = (struct node){node->map, node_retain(node->left), node_retain(node->right), 1,
                          node->priority};
    return copy;
}

/* Into the maps that start below `address` and the rest. The edges along the cut are unshared. */
static void split(struct node *tree, uint64_t address, struct node **below, struct node **rest)
{
    while (tree) {
        struct node *node = unshared(tree);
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

static struct node *join(struct node *low, struct node *high)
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

static struct map *highest(struct node *tree)
{
    while (tree && tree->right)
        tree = tree->right;
    return tree ? &tree->map : NULL;
}

static struct node *treap_insert(struct node *tree, const struct map *map)
{
    struct node *below, *covered, *above;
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
    node_release(covered);
    return join(join(below, new_node(*map)), above);
}

/* Returns a reference to a treap of all the maps. */
static struct node *flatten(const struct map_tree *tree)
{
    if (tree->height > 1)
        return treap_insert(flatten(tree->below), &tree->map);
    return tree->treap ? node_retain(tree->treap) : new_node(tree->map);
}

static struct map_tree *pile_on(struct map_tree *below, struct map map)
{
    struct map_tree *tree = must_malloc(sizeof(*tree));
    *tree = (struct map_tree){.map = map, .references = 1, .height = 1, .additions = 1};
    if (below) {
        tree->below = below;
        tree->height = (uint16_t)(below->height + 1);
        tree->additions = (uint16_t)min_u64(below->additions + 1U, MAX_ADDITIONS);
    }
    return tree;
}

static struct map_tree *over_treap(struct node *treap, uint32_t additions)
{
    struct map_tree *tree = pile_on(NULL, treap->map);
    tree->treap = treap;
    tree->additions = (uint16_t)min_u64(additions, MAX_ADDITIONS);
    return tree;
}

/* A treap that has no other version to preserve is changed in place, and needs no pile. */
static bool goes_on_pile(const struct map_tree *tree)
{
    if (tree->height == 1)
        return tree->references > 1 || !tree->treap;
    return tree->height <
           min_u64(max_u64(tree->additions / ADDITIONS_PER_LAYER, LOW_PILE), HIGH_PILE);
}

struct map_tree *map_tree_insert(struct map_tree *tree, const struct map *map)
{
    if (map->start >= map->end)
        return tree;
    if (tree && !goes_on_pile(tree)) {
        struct node *treap = flatten(tree);
        uint32_t additions = tree->additions + 1U;
        map_tree_release(tree);
        return over_treap(treap_insert(treap, map), additions);
    }
    const struct map *first = map_tree_find(tree, map->start),
                     *last = map_tree_find(tree, map->end - 1);
    if (first && first->start < map->start) {
        tree = pile_on(tree, *first);
        tree->map.end = map->start;
    }
    if (last && last->end > map->end) {
        tree = pile_on(tree, *last);
        tree->map.start = map->end;
    }
    return pile_on(tree, *map);
}

const struct map *map_tree_find(const struct map_tree *tree, uint64_t address)
{
    if (!tree)
        return NULL;
    for (;; tree = tree->below) {
        if (address - tree->map.start < tree->map.end - tree->map.start)
            return &tree->map;
        if (tree->height == 1)
            break;
    }
    const struct node *node = tree->treap;
    while (node && (address < node->map.start || address >= node->map.end))
        node = address < node->map.start ? node->left : node->right;
    return node ? &node->map : NULL;
}

bool map_tree_is_small(const struct map_tree *tree)
{
    return tree && tree->additions <= LOW_PILE;
}

uint64_t map_tree_end(const struct map_tree *tree)
{
    if (!tree)
        return 0;
    if (tree->height > 1)
        return max_u64(tree->map.end, map_tree_end(tree->below));
    return tree->treap ? highest(tree->treap)->end : tree->map.end;
}

static uint64_t seen_in(const struct map *map, uint64_t start, uint64_t end)
{
    return map->start < end && map->end > start ? map->seen_ns : 0;
}

static uint64_t treap_latest_in(const struct node *node, uint64_t start, uint64_t end)
{
    if (!node)
        return 0;
    uint64_t latest = seen_in(&node->map, start, end);
    if (start < node->map.start)
        latest = max_u64(latest, treap_latest_in(node->left, start, end));
    if (end > node->map.end)
        latest = max_u64(latest, treap_latest_in(node->right, start, end));
    return latest;
}

/* A map that is covered was seen before the one that covers it, so it does no harm. */
uint64_t map_tree_latest_in(const struct map_tree *tree, uint64_t start, uint64_t end)
{
    if (!tree)
        return 0;
    return max_u64(seen_in(&tree->map, start, end),
                   tree->height > 1 ? map_tree_latest_in(tree->below, start, end)
                                    : treap_latest_in(tree->treap, start, end));
}

bool map_tree_is_overgrown(const struct map_tree *tree)
{
    return tree && tree->additions >= HIGH_PILE * ADDITIONS_PER_LAYER;
}

static struct node *add_kept(struct node *kept, const struct node *node,
                             const struct map_tree *present, uint64_t listed_ns)
{
    if (!node)
        return kept;
    kept = add_kept(kept, node->left, present, listed_ns);
    if (node->map.seen_ns >= listed_ns ||
        map_tree_latest_in(present, node->map.start, node->map.end))
        kept = join(kept, new_node(node->map));
    return add_kept(kept, node->right, present, listed_ns);
}

struct map_tree *map_tree_pruned(const struct map_tree *tree, const struct map_tree *present,
                                 uint64_t listed_ns)
{
    struct node *all = tree ? flatten(tree) : NULL, *kept = add_kept(NULL, all, present, listed_ns);
    node_release(all);
    return kept ? over_treap(kept, LOW_PILE + 1) : NULL;
}
