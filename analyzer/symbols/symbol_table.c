#include "analyzer/symbols/symbol_table.h"

#include "common/sort.h"

/* The name that people call a function by: exported, with few underscores, and short. */
static bool is_better(const struct symbol *a, const struct symbol *b)
{
    if (!a->name || !b->name)
        return a->name;
    const int orders[] = {
        b->is_open_ended - a->is_open_ended,
        (a->binding != BINDING_LOCAL) - (b->binding != BINDING_LOCAL),
        compare_u64(strspn(b->name, "_"), strspn(a->name, "_")),
        a->binding - b->binding,
        compare_u64(strcspn(b->name, "@"), strcspn(a->name, "@")),
        strcmp(b->name, a->name),
    };
    size_t i = 0;
    while (i + 1 < ARRAY_SIZE(orders) && !orders[i])
        i++;
    return orders[i] > 0;
}

static uint32_t enclosing_of(const struct symbol_table *table, uint32_t from, uint64_t address)
{
    while (from != NO_ID && table->items[from].end <= address)
        from = table->items[from].enclosing;
    return from;
}

void symbol_table_finish(struct symbol_table *table)
{
    symbol_table_finish_with_aliases(table, NULL);
}

void symbol_table_finish_with_aliases(struct symbol_table *table, struct symbol_table *aliases)
{
    vec_sort_by_key(table);
    uint32_t kept = 0;
    for (size_t next = 0; next < table->count;) {
        /* It is changed where it will stay: a copy would wait for those stores. */
        struct symbol *best = &table->items[kept];
        *best = table->items[next];
        for (next++; next < table->count && table->items[next].start == best->start; next++) {
            bool replaces = is_better(&table->items[next], best);
            if (aliases)
                vec_push(aliases, replaces ? *best : table->items[next]);
            if (replaces)
                *best = table->items[next];
        }
        if (best->is_open_ended && next < table->count)
            best->end = min_u64(best->end, table->items[next].start);
        best->enclosing = enclosing_of(table, kept - 1, best->start);
        kept += !best->is_open_ended || best->enclosing == NO_ID; /* else a label in a function */
    }
    table->count = kept;
}

const struct symbol *symbol_table_find(const struct symbol_table *table, uint64_t address)
{
    uint32_t index = enclosing_of(table, (uint32_t)vec_count_up_to(table, address) - 1, address);
    return index == NO_ID ? NULL : &table->items[index];
}
