/* A dict would need an int object for each look-up, and there are several for each sample. */
#include "python/extension/binding.h"

static struct cache_slot *slot_of(const struct cache *cache, const void *key)
{
    size_t at = (size_t)((uintptr_t)key * UINT64_C(0x9e3779b97f4a7c15) >> 32);
    for (;; at++) {
        struct cache_slot *slot = &cache->slots[at & (cache->capacity - 1)];
        if (!slot->value || slot->key == key)
            return slot;
    }
}

static bool grow(struct cache *cache)
{
    struct cache larger = {.capacity = cache->slots ? 2 * cache->capacity : 64, cache->count};
    larger.slots = calloc(larger.capacity, sizeof(*larger.slots));
    if (!larger.slots)
        return false;
    for (size_t i = 0; cache->slots && i < cache->capacity; i++)
        if (cache->slots[i].value)
            *slot_of(&larger, cache->slots[i].key) = cache->slots[i];
    free(cache->slots);
    *cache = larger;
    return true;
}

PyObject *cache_get(struct cache *cache, const void *key, PyObject *(*make)(const void *key))
{
    PyObject *value = cache->slots ? slot_of(cache, key)->value : NULL;
    if (!value) {
        /* Making it may run other Python code, and that may use this cache. */
        value = make(key);
        if (!value || ((!cache->slots || 2 * cache->count >= cache->capacity) && !grow(cache)) ||
            slot_of(cache, key)->value)
            return value;
        *slot_of(cache, key) = (struct cache_slot){key, value};
        cache->count++;
    }
    Py_INCREF(value);
    return value;
}

void cache_deinit(struct cache *cache)
{
    for (size_t i = 0; i < cache->capacity; i++)
        Py_XDECREF(cache->slots[i].value);
    free(cache->slots);
}
