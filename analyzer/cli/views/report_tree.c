/* The call tree under a row: drawn with rails, or as a list of its chains. */
#include "analyzer/cli/views/report_table.h"

#include "common/sort.h"
#include "common/text.h"
#include "common/units.h"

enum { TREE_MARGIN = 12, CHAIN_MARGIN = 16 };

/* Where a tree stands at one depth. */
struct level {
    size_t margin_size; /* of the text before its children's lines */
    uint64_t period;
};

/* On a terminal, the outermost rails of a deep tree give way, so that names stay in view. */
static size_t print_margin(struct table *table, const struct buf *margin, size_t size)
{
    size_t width = table->output->width;
    size_t hidden =
        width && TREE_MARGIN + size > width / 2 ? min_u64(size, TREE_MARGIN + size - width / 2) : 0;
    buf_fill(&table->output->text, ' ', TREE_MARGIN - 1);
    buf_add_char(&table->output->text, hidden ? '<' : ' ');
    buf_add(&table->output->text, margin->data + hidden, size - hidden);
    return TREE_MARGIN + size - hidden;
}

/* Returns its width. */
static size_t print_value(struct table *table, struct weight weight, uint64_t whole_period)
{
    struct output *output = table->output;
    enum tree_value value = table->options->tree_form.value;
    output_color(output, color_of_share(percent_of(weight.period, table->total_period)));
    size_t start = output->text.size;
    if (value == VALUE_PERCENT)
        buf_printf(&output->text, "%.2f%%", percent_of(weight.period, whole_period));
    else
        buf_add_decimal(&output->text, value == VALUE_COUNT ? weight.samples : weight.period, 1,
                        '0');
    size_t width = output->text.size - start;
    output_color(output, NULL);
    return width;
}

static const char *name_of_node(struct table *table, const struct call_node *node)
{
    table->cell.size = 0;
    table_add_name(table, &table->cell,
                   intern_text(&table->rows->profile->naming.strings, node->name));
    buf_add_string(&table->cell, node->is_inlined ? INLINED_MARK : "");
    return buf_string(&table->cell);
}

/* A node with all of its parent's weight goes straight below it; any other opens a branch. */
static void print_graph(struct table *table, const struct row *row)
{
    struct output *output = table->output;
    bool is_fractal = table->options->tree_form.style == STYLE_FRACTAL;
    VEC(struct level) levels = {0};
    AUTO(buf_deinit) struct buf margin = {0};
    buf_room(&margin, 1);
    vec_push(&levels, (struct level){0, table->rows->options->with_children ? row->children.period
                                                                            : row->self.period});
    VEC_EACH (node, &row->tree) {
        struct level level = levels.items[node->depth];
        levels.count = node->depth + 1;
        margin.size = level.margin_size;
        size_t used = print_margin(table, &margin, margin.size);
        if (node->weight.period != level.period || !node->is_last) {
            buf_add_string(&output->text, node->is_last ? "`--" : "|--");
            used += strlen("|----") + print_value(table, node->weight,
                                                  is_fractal ? level.period : table->total_period);
            buf_add_string(&output->text, "--");
            buf_add_string(&margin, node->is_last ? "   " : "|  ");
            level = (struct level){margin.size, node->weight.period};
        }
        vec_push(&levels, level);
        output_fitted_line(output, used, name_of_node(table, node));
    }
    buf_add_char(&output->text, '\n');
    vec_deinit(&levels);
}

/* `path` is places in the tree, from the chain's end up to its top. */
static void print_chain(struct table *table, const call_tree *tree, const u32_vec *path)
{
    struct buf *out = &table->output->text;
    bool is_folded = table->options->tree_form.style == STYLE_FOLDED;
    buf_fill(out, ' ', is_folded ? 0 : TREE_MARGIN);
    print_value(table, tree->items[path->items[0]].ending, table->total_period);
    buf_add_char(out, is_folded ? ' ' : '\n');
    for (size_t i = path->count; i--;) {
        const char *name = name_of_node(table, &tree->items[path->items[i]]);
        if (is_folded) {
            for (; *name; name++)
                buf_add_char(out, (char)(*name == ';' ? ':' : *name));
            buf_fill(out, ';', i > 0);
        } else {
            buf_fill(out, ' ', CHAIN_MARGIN);
            output_fitted_line(table->output, CHAIN_MARGIN, name);
        }
    }
    buf_add_char(out, '\n');
}

/* Each path that ends in the tree, heaviest first. */
static void print_chains(struct table *table, const struct row *row)
{
    const call_tree *tree = &row->tree;
    AUTO(keyed_vec_deinit) keyed_vec ends = {0};
    AUTO(u32_vec_deinit) u32_vec parents = {0}, path = {0};
    vec_extend(&parents, tree->count);
    for (uint32_t id = 0; id < tree->count; id++) {
        const struct call_node *node = &tree->items[id];
        vec_extend(&path, (size_t)node->depth + 1);
        path.items[node->depth] = id;
        parents.items[id] = node->depth ? path.items[node->depth - 1] : NO_ID;
        if (node->ending.samples && percent_of(node->ending.period, table->total_period) >=
                                        table->rows->options->min_node_percent)
            vec_push(&ends, (struct keyed){~node->ending.period, id});
    }
    vec_sort_by_key(&ends);
    VEC_EACH (end, &ends) {
        path.count = 0;
        for (uint32_t id = (uint32_t)end->value; id != NO_ID; id = parents.items[id])
            vec_push(&path, id);
        print_chain(table, tree, &path);
    }
}

void table_print_tree(struct table *table, const struct row *row)
{
    if (table->options->tree_form.style >= STYLE_FLAT && row->tree.count)
        print_chains(table, row);
    else if (row->tree.count > 1)
        print_graph(table, row);
}
