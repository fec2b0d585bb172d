/*
 * An intern table: gives each distinct run of 32-bit words a small number, from 0 up. Stacks,
 * frames, rows and strings are all numbered by one. A zeroed table is empty. Any number of
 * threads may read it while none adds; adding moves the keys.
 */
#pragma once

#include "common/vec.h"

struct intern_slot {
    uint32_t hash;
    uint32_t position; /* of the key in `words`; 0: free */
};

struct intern {
    struct intern_slot *slots;
    size_t mask;
    u32_vec words;     /* per entry: its number, its length, then the key */
    u32_vec positions; /* by number */
};

static ALWAYS_INLINE uint32_t intern_hash(const uint32_t *key, size_t length)
{
    const uint64_t odd = UINT64_C(0x9e3779b97f4a7c15);
    uint64_t hash = length;
    for (size_t i = 0; i + 1 < length; i += 2)
        hash = ((hash << 27 | hash >> 37) ^ (key[i] | (uint64_t)key[i + 1] << 32)) * odd;
    if (length % 2)
        hash = ((hash << 27 | hash >> 37) ^ key[length - 1]) * odd;
    return (uint32_t)(((hash ^ hash >> 32) * odd) >> 32);
}

static ALWAYS_INLINE uint32_t intern_find_hashed(const struct intern *table, const uint32_t *key,
                                                 size_t length, uint32_t hash)
{
    if (UNLIKELY(!table->slots))
        return NO_ID;
    for (size_t at = hash & table->mask;; at = (at + 1) & table->mask) {
        struct intern_slot slot = table->slots[at];
        if (!slot.position)
            return NO_ID;
        const uint32_t *stored = table->words.items + slot.position;
        if (slot.hash == hash && stored[-1] == length && !memcmp(stored, key, length * 4))
            return stored[-2];
    }
}

/* The key's number, or NO_ID. */
static ALWAYS_INLINE uint32_t intern_find(const struct intern *table, const uint32_t *key,
                                          size_t length)
{
    return intern_find_hashed(table, key, length, intern_hash(key, length));
}

/* Numbers a key, new or not, and leaves it out of the index. */
uint32_t intern_append(struct intern *table, const uint32_t *key, size_t length);
uint32_t intern_insert(struct intern *table, const uint32_t *key, size_t length, uint32_t hash);

/* The key's number; a new key gets the old intern_count(). */
static ALWAYS_INLINE uint32_t intern_add(struct intern *table, const uint32_t *key, size_t length)
{
    uint32_t hash = intern_hash(key, length), id = intern_find_hashed(table, key, length, hash);
    return LIKELY(id != NO_ID) ? id : intern_insert(table, key, length, hash);
}

static inline uint32_t intern_count(const struct intern *table)
{
    return (uint32_t)table->positions.count;
}

static inline const uint32_t *intern_key(const struct intern *table, uint32_t id)
{
    return table->words.items + table->positions.items[id];
}

/* The inverse of intern_key(). */
static inline uint32_t intern_number_of(const uint32_t *stored_key)
{
    return stored_key[-2];
}

static inline uint32_t intern_length(const struct intern *table, uint32_t id)
{
    return intern_key(table, id)[-1];
}

/* Any bytes as a key, padded with at least one NUL. */
uint32_t intern_bytes(struct intern *table, const void *bytes, size_t size);
uint32_t intern_find_bytes(const struct intern *table, const void *bytes, size_t size);

static inline uint32_t intern_string(struct intern *table, const char *text)
{
    return intern_bytes(table, text, strlen(text));
}

static inline const char *intern_text(const struct intern *table, uint32_t id)
{
    return (const char *)intern_key(table, id);
}

void intern_deinit(struct intern *table);
