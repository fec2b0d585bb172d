/*
 * A hash map from 64-bit keys to 32-bit values other than NO_ID. A zeroed one is empty.
 * Any number of threads may read it while none writes.
 */
#pragma once

#include "common/base.h"

struct map64_slot {
    uint64_t key;
    uint32_t value_plus_one; /* 0: free */
};

struct map64 {
    struct map64_slot *slots;
    size_t mask, count;
};

static inline uint64_t hash_u64(uint64_t key)
{
    key = (key ^ key >> 32) * UINT64_C(0x9e3779b97f4a7c15);
    return key ^ key >> 32;
}

static inline struct map64_slot *map64_slot_of(const struct map64 *map, uint64_t key)
{
    size_t at = hash_u64(key) & map->mask;
    while (map->slots[at].value_plus_one && map->slots[at].key != key)
        at = (at + 1) & map->mask;
    return &map->slots[at];
}

/* The value, or NO_ID. */
static inline uint32_t map64_get(const struct map64 *map, uint64_t key)
{
    return map->slots ? map64_slot_of(map, key)->value_plus_one - 1 : NO_ID;
}

void map64_set(struct map64 *map, uint64_t key, uint32_t value);
/* Numbers keys in the order they are first seen: a new key gets the old `count`. */
uint32_t map64_number(struct map64 *map, uint64_t key);
void map64_deinit(struct map64 *map);
