#include "common/intern.h"

enum { SMALL_KEY_WORDS = 128 };

static void place(struct intern *table, struct intern_slot slot)
{
    size_t at = slot.hash & table->mask;
    while (table->slots[at].position)
        at = (at + 1) & table->mask;
    table->slots[at] = slot;
}

static void grow(struct intern *table)
{
    size_t old_size = table->slots ? table->mask + 1 : 0, size = max_u64(64, old_size * 2);
    struct intern_slot *old = table->slots;
    table->slots = must_alloc_table(size, sizeof(*old));
    table->mask = size - 1;
    for (size_t i = 0; i < old_size; i++)
        if (old[i].position)
            place(table, old[i]);
    free(old);
}

uint32_t intern_append(struct intern *table, const uint32_t *key, size_t length)
{
    uint32_t id = intern_count(table);
    size_t position = table->words.count + 2;
    if (position + length >= UINT32_MAX)
        out_of_memory();
    uint32_t *words = vec_reserve(&table->words, position + length);
    words[position - 2] = id;
    words[position - 1] = (uint32_t)length;
    memcpy(words + position, key, length * sizeof(*key));
    table->words.count = position + length;
    vec_push(&table->positions, (uint32_t)position);
    return id;
}

uint32_t intern_insert(struct intern *table, const uint32_t *key, size_t length, uint32_t hash)
{
    if (!table->slots || (size_t)intern_count(table) * 2 > table->mask)
        grow(table);
    uint32_t id = intern_append(table, key, length);
    place(table, (struct intern_slot){hash, table->positions.items[id]});
    return id;
}

struct padded_key {
    uint32_t *words;
    size_t length;
    uint32_t small[SMALL_KEY_WORDS];
};

static void padded_key_init(struct padded_key *key, const void *bytes, size_t size)
{
    key->length = size / 4 + 1;
    key->words = key->length <= SMALL_KEY_WORDS ? key->small : must_malloc(key->length * 4);
    key->words[key->length - 1] = 0;
    memcpy(key->words, bytes, size);
}

static void padded_key_deinit(struct padded_key *key)
{
    if (key->words != key->small)
        free(key->words);
}

uint32_t intern_bytes(struct intern *table, const void *bytes, size_t size)
{
    AUTO(padded_key_deinit) struct padded_key key;
    padded_key_init(&key, bytes, size);
    return intern_add(table, key.words, key.length);
}

uint32_t intern_find_bytes(const struct intern *table, const void *bytes, size_t size)
{
    AUTO(padded_key_deinit) struct padded_key key;
    padded_key_init(&key, bytes, size);
    return intern_find(table, key.words, key.length);
}

void intern_deinit(struct intern *table)
{
    free(table->slots);
    vec_deinit(&table->words);
    vec_deinit(&table->positions);
    *table = (struct intern){0};
}
