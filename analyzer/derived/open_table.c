#include "analyzer/derived/open_table.h"

void kept_sample_set(struct kept_sample *kept, const struct entry *entry, bool with_stack)
{
    const struct sample *sample = &entry->sample;
    kept->origin = sample->origin;
    kept->ip = sample->ip;
    kept->cgroup_id = sample->cgroup_id;
    kept->event = entry->event;
    kept->cpu_mode = sample->cpu_mode;
    kept->record.size = 0;
    if (with_stack && (sample->callchain_length || sample->has_stack_dump))
        buf_add(&kept->record, entry->record.bytes, entry->record.size);
}

struct sample kept_sample_get(const struct kept_sample *kept, const struct recording *recording)
{
    struct sample sample = {
        .ip = kept->ip, .cgroup_id = kept->cgroup_id, .cpu_mode = kept->cpu_mode};
    if (kept->record.size)
        sample_decode(&recording->layouts[kept->event],
                      record_at((const uint8_t *)kept->record.data, false), &sample);
    sample.origin = kept->origin;
    return sample;
}

static uint32_t *bucket_of(const struct open_table *table, struct open_key key)
{
    return &table->buckets
                .items[hash_u64(hash_u64(key.owner) ^ key.place) & (table->buckets.count - 1)];
}

static uint32_t number_of(const struct open_table *table, const struct open_interval *open)
{
    return (uint32_t)(open - table->items.items) + 1;
}

static void link_last(struct open_table *table, struct open_interval *open)
{
    uint32_t *link = bucket_of(table, open->key);
    while (*link)
        link = &table->items.items[*link - 1].next;
    open->next = 0;
    *link = number_of(table, open);
}

static void unlink_item(struct open_table *table, const struct open_interval *open)
{
    uint32_t *link = bucket_of(table, open->key);
    while (*link != number_of(table, open))
        link = &table->items.items[*link - 1].next;
    *link = open->next;
}

/* Chain by chain, so that equal keys keep their order. */
static void add_buckets(struct open_table *table)
{
    AUTO(u32_vec_deinit) u32_vec old = table->buckets;
    table->buckets = (u32_vec){0};
    vec_extend(&table->buckets, max_u64(64, 2 * old.count));
    VEC_EACH (first, &old) {
        for (uint32_t number = *first; number;) {
            struct open_interval *open = &table->items.items[number - 1];
            number = open->next;
            link_last(table, open);
        }
    }
}

struct open_interval *open_table_find(struct open_table *table, struct open_key key)
{
    for (uint32_t number = table->buckets.count ? *bucket_of(table, key) : 0; number;) {
        struct open_interval *open = &table->items.items[number - 1];
        if (open->key.owner == key.owner && open->key.place == key.place)
            return open;
        number = open->next;
    }
    return NULL;
}

struct open_interval *open_table_add(struct open_table *table, struct open_key key)
{
    if (!table->first_free) {
        vec_extend(&table->items, table->items.count + 1);
        table->first_free = (uint32_t)table->items.count;
    }
    if (table->items.count > table->buckets.count)
        add_buckets(table);
    struct open_interval *open = &table->items.items[table->first_free - 1];
    table->first_free = open->next;
    *open = (struct open_interval){.key = key, .start.record = open->start.record, .is_used = true};
    link_last(table, open);
    return open;
}

void open_table_rekey(struct open_table *table, struct open_interval *open, struct open_key key)
{
    unlink_item(table, open);
    open->key = key;
    link_last(table, open);
}

void open_table_remove(struct open_table *table, struct open_interval *open)
{
    unlink_item(table, open);
    open->is_used = false;
    open->next = table->first_free;
    table->first_free = number_of(table, open);
}

void open_table_deinit(struct open_table *table)
{
    VEC_EACH (open, &table->items)
        buf_deinit(&open->start.record);
    vec_deinit(&table->items);
    vec_deinit(&table->buckets);
    table->first_free = 0;
}
