/* Intervals that have begun and not ended, by key. Memory follows how many are open at once. */
#pragma once

#include "analyzer/samples/ordered.h"

/* The sample that began an interval. A zeroed one is empty. */
struct kept_sample {
    struct origin origin;
    uint64_t ip, cgroup_id;
    uint32_t event;
    uint16_t cpu_mode;
    struct buf record; /* only if it has a stack */
};

void kept_sample_set(struct kept_sample *kept, const struct entry *entry, bool with_stack);
/* The result points into `kept`. */
struct sample kept_sample_get(const struct kept_sample *kept, const struct recording *recording);

struct open_key {
    uint64_t owner, place;
};

struct open_interval {
    struct open_key key;
    struct kept_sample start;
    uint64_t words[3]; /* for the table's user; 0 at first */
    uint32_t next;     /* one more than an index, or 0 */
    bool is_used;
};

/* A zeroed one is empty. Adding moves the items. */
struct open_table {
    VEC(struct open_interval) items;
    u32_vec buckets;
    uint32_t first_free;
};

/* The oldest with this key, or NULL. */
struct open_interval *open_table_find(struct open_table *table, struct open_key key);
struct open_interval *open_table_add(struct open_table *table, struct open_key key);
void open_table_rekey(struct open_table *table, struct open_interval *open, struct open_key key);
void open_table_remove(struct open_table *table, struct open_interval *open);
void open_table_deinit(struct open_table *table);
