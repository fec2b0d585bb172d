/*
 * An address space at one moment: disjoint maps in a persistent search tree. Adding a map makes a
 * new tree that shares all but O(log n) nodes with the old one, so keeping every version is
 * cheap, and a fork is one more reference. NULL is the empty tree.
 *
 * Any number of threads may look up; counting references is for one thread at a time.
 */
#pragma once

#include "common/base.h"

struct map {
    uint64_t start, end;
    uint64_t bias;    /* an address plus this, modulo 2^64, is the offset in the object */
    uint64_t seen_ns; /* when it was known to be so */
    uint32_t object;
    enum __attribute__((packed)) map_use { MAP_OF_DATA, MAP_OF_FILE_CODE, MAP_OF_MEMORY } use;
};

struct map_tree;

static inline uint64_t end_of_range(uint64_t start, uint64_t length)
{
    return start + min_u64(length, UINT64_MAX - start);
}

/* Uses up one reference to `tree`, and returns one to a tree where `map` replaces what it overlaps.
 */
struct map_tree *map_tree_insert(struct map_tree *tree, const struct map *map);
struct map_tree *map_tree_retain(struct map_tree *tree);
void map_tree_release(struct map_tree *tree);

const struct map *map_tree_find(const struct map_tree *tree, uint64_t address);
/* Whether it has so few maps that a search costs less than a load from memory. */
bool map_tree_is_small(const struct map_tree *tree);
/* The end of the highest map, or 0. */
uint64_t map_tree_end(const struct map_tree *tree);
/* The latest `seen_ns` of the maps that overlap a range, or 0. */
uint64_t map_tree_latest_in(const struct map_tree *tree, uint64_t start, uint64_t end);
