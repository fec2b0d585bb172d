#include "common/map64.h"

#include <stdlib.h>

static void grow(struct map64 *map)
{
    size_t old_size = map->slots ? map->mask + 1 : 0, size = max_u64(16, old_size * 2);
    struct map64_slot *old = map->slots;
    map->slots = must_alloc_table(size, sizeof(*old));
    map->mask = size - 1;
    for (size_t i = 0; i < old_size; i++)
        if (old[i].value_plus_one)
            *map64_slot_of(map, old[i].key) = old[i];
    free(old);
}

void map64_set(struct map64 *map, uint64_t key, uint32_t value)
{
    if (!map->slots || map->count * 2 > map->mask)
        grow(map);
    struct map64_slot *slot = map64_slot_of(map, key);
    map->count += !slot->value_plus_one;
    *slot = (struct map64_slot){key, value + 1};
}

uint32_t map64_number(struct map64 *map, uint64_t key)
{
    uint32_t number = map64_get(map, key);
    if (number == NO_ID) {
        number = (uint32_t)map->count;
        map64_set(map, key, number);
    }
    return number;
}

void map64_deinit(struct map64 *map)
{
    free(map->slots);
    *map = (struct map64){0};
}
