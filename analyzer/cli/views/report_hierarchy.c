/* A report as an outline: a level of rows for each key. */
#include "analyzer/cli/views/report_table.h"

#include "common/sort.h"
#include "common/text.h"

enum { INDENT = 3, NUMBER_WIDTH = 8, COUNT_WIDTH = 12 };

/* The rows by the first keys. */
struct tier {
    struct row_options options;
    struct rows rows;
    struct table table;
    struct intern values; /* numbers the shown rows by their event and values */
    keyed_vec by_parent;  /* its number in the tier above, and a row's own; heaviest first */
};

static size_t values_of(const struct rows *rows, const struct row *row, uint32_t *values)
{
    values[0] = row->event;
    for (size_t i = 0; i < rows->options->order.count; i++)
        values[1 + i] = row_value(rows, row, i);
    return 1 + rows->options->order.count;
}

/* `above` is NULL for the first, whose parents are the events. */
static void link_tier(struct tier *tier, const struct tier *above)
{
    VEC_EACH (row, &tier->rows.shown) {
        uint32_t values[1 + MAX_SORT_KEYS];
        size_t count = values_of(&tier->rows, *row, values);
        vec_push(&tier->by_parent,
                 (struct keyed){above ? intern_find(&above->values, values, count - 1) : values[0],
                                intern_add(&tier->values, values, count)});
    }
    vec_sort_by_key(&tier->by_parent);
}

static void print_line(struct table *table, const struct row *row, size_t depth)
{
    struct output *output = table->output;
    size_t used = 2 + INDENT * depth;
    AUTO(buf_deinit) struct buf names = {0};
    buf_fill(&output->text, ' ', used);
    for (const struct column *column = table->columns;
         column < table->columns + table->column_count; column++) {
        const char *text = table_cell(table, column, row);
        if (column->kind >= COLUMN_KEY) {
            if (column->key == depth)
                buf_printf(&names, "%s%s", names.size ? " " : "", text);
            continue;
        }
        int width = column->kind <= COLUMN_SELF ? NUMBER_WIDTH : COUNT_WIDTH;
        output_color(output, table_color(table, column, row));
        buf_printf(&output->text, "%*s  ", width, text);
        output_color(output, NULL);
        used += (size_t)width + 2;
    }
    output_fitted_line(output, used, buf_string(&names));
    table_print_tree(table, row);
    output_spill(output);
}

static void print_beneath(struct tier *tiers, size_t count, size_t depth, uint64_t parent)
{
    struct tier *tier = &tiers[depth];
    for (size_t i = parent ? vec_count_up_to(&tier->by_parent, parent - 1) : 0;
         i < tier->by_parent.count && tier->by_parent.items[i].key == parent; i++) {
        uint64_t number = tier->by_parent.items[i].value;
        const struct row *row = tier->rows.shown.items[number];
        while (tier->table.shown[0]->event != row->event && table_next_event(&tier->table))
            continue;
        print_line(&tier->table, row, depth);
        if (depth + 1 < count)
            print_beneath(tiers, count, depth + 1, number);
    }
}

static void print_header(struct table *table, const struct sort_order *order)
{
    struct buf *out = &table->output->text;
    table_print_totals(table, table->shown[0]->event);
    buf_add_string(out, "#\n# ");
    for (const struct column *column = table->columns; column->kind < COLUMN_KEY; column++)
        buf_printf(out, "%*s  ", column->kind <= COLUMN_SELF ? NUMBER_WIDTH : COUNT_WIDTH,
                   column->heading);
    for (size_t i = 0; i < order->count; i++)
        buf_printf(out, "%s%s", i ? " / " : "", sort_key_heading(&order->keys[i]));
    buf_add_string(out, "\n#\n");
}

void report_print_hierarchy(const struct function_stacks *stacks, const struct row_options *wanted,
                            const struct table_options *options, struct output *output)
{
    size_t count = wanted->order.count;
    AUTO_FREE struct tier *tiers = must_calloc(count, sizeof(*tiers));
    for (size_t depth = 0; depth < count; depth++) {
        struct tier *tier = &tiers[depth];
        tier->options = *wanted;
        tier->options.order.count = depth + 1;
        tier->options.has_finer_lines = sort_order_details(&wanted->order) & DETAIL_LINES;
        tier->options.tree_order = depth + 1 < count ? TREE_NONE : wanted->tree_order;
        rows_build_from(&tier->rows, stacks, &tier->options);
        link_tier(tier, depth ? tier - 1 : NULL);
        table_init(&tier->table, &tier->rows, options, output);
        table_next_event(&tier->table);
    }
    for (bool has_more = tiers->rows.shown.count; has_more;
         has_more = table_next_event(&tiers->table)) {
        buf_fill(&output->text, '\n', tiers->table.shown > tiers->rows.shown.items);
        if (!options->no_header)
            print_header(&tiers->table, &wanted->order);
        print_beneath(tiers, count, 0, tiers->table.shown[0]->event);
    }
    for (struct tier *tier = tiers; tier < tiers + count; tier++) {
        table_deinit(&tier->table);
        rows_deinit(&tier->rows);
        intern_deinit(&tier->values);
        vec_deinit(&tier->by_parent);
    }
}
