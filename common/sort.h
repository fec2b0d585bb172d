/* Stable sorting and searching of arrays whose items start with a uint64_t key. */
#pragma once

#include "common/vec.h"

struct keyed {
    uint64_t key;
    uint64_t value;
};

typedef VEC(struct keyed) keyed_vec;

/*
 * Linear on sorted input and on a few interleaved sorted runs, which is what rings are.
 * `scratch` is working space that the caller may keep between calls.
 */
void sort_keyed(keyed_vec *items, keyed_vec *scratch);

/* Sorts any such array, of items of `item_bytes` each. */
void sort_by_key(void *items, size_t count, size_t item_bytes);
#define vec_sort_by_key(vec) sort_by_key((vec)->items, (vec)->count, VEC_ITEM_BYTES(vec))

/* How many items of a sorted array have a key that is not above `key`. */
static inline size_t count_up_to(const void *items, size_t count, size_t item_bytes, uint64_t key)
{
    size_t low = 0;
    while (count) {
        size_t half = count / 2;
        uint64_t middle;
        memcpy(&middle, (const char *)items + (low + half) * item_bytes, sizeof(middle));
        low = middle <= key ? low + count - half : low;
        count = half;
    }
    return low;
}

#define vec_count_up_to(vec, key) count_up_to((vec)->items, (vec)->count, VEC_ITEM_BYTES(vec), key)

static inline void keyed_vec_deinit(keyed_vec *items)
{
    vec_deinit(items);
}
