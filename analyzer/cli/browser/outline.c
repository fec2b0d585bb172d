#include "analyzer/cli/browser/outline.h"

#include "common/parallel.h"
#include "common/text.h"

#define LEAST_NODE_PERCENT 0.01

char *outline_cell(const struct rows *rows, const struct row *row, size_t nth)
{
    const struct sort_key *key = &rows->options->order.keys[nth];
    uint32_t value = row_value(rows, row, nth);
    if (key->type == KEY_NUMBER)
        return must_asprintf("%d", (int32_t)value);
    AUTO_FREE char *name = text_inert(sort_key_text(rows->profile, key, value));
    bool is_symbol = !strcmp(key->name, "symbol");
    return must_asprintf("%s%s%s",
                         !is_symbol       ? ""
                         : row->in_kernel ? "[k] "
                                          : "[.] ",
                         name, is_symbol && !row->has_own_code ? " (inlined)" : "");
}

static uint64_t extend_id(uint64_t id, const char *text)
{
    for (; *text; text++)
        id = (id ^ (uint8_t)*text) * UINT64_C(0x100000001b3);
    return hash_u64(id + 1);
}

static uint64_t id_of(const struct rows *rows, const struct row *row)
{
    uint64_t id = row->event;
    for (size_t i = 0; i < rows->options->order.count; i++) {
        const struct sort_key *key = &rows->options->order.keys[i];
        uint32_t value = row_value(rows, row, i);
        id = key->type == KEY_STRING || key->type == KEY_CELL
                 ? extend_id(id, sort_key_text(rows->profile, key, value))
                 : hash_u64(id + value + 1);
    }
    return id;
}

static bool is_open(const struct outline *outline, uint64_t id)
{
    uint32_t said = map64_get(&outline->open, id);
    return said == NO_ID ? outline->opens_all : said;
}

static bool matches_search(const struct outline *outline, const struct row *row)
{
    for (size_t i = 0; outline->search && i < outline->options.order.count; i++) {
        AUTO_FREE char *cell = outline_cell(&outline->rows, row, i);
        if (strcasestr(cell, outline->search))
            return true;
    }
    return !outline->search;
}

static bool wants_tree(const void *context, const struct rows *rows, const struct row *row)
{
    const struct outline *outline = context;
    return (outline->open.count || outline->opens_all) && row->event == outline->event &&
           is_open(outline, id_of(rows, row)) && matches_search(outline, row);
}

static int compare_rows(const void *a, const void *b, void *argument)
{
    const struct outline *outline = argument;
    const struct row *left = *(struct row *const *)a, *right = *(struct row *const *)b;
    int order = outline->order == BY_SELF ? compare_u64(right->self.period, left->self.period) : 0;
    order = order || outline->order == BY_NAME
                ? order
                : compare_u64(right->children.period, left->children.period);
    for (size_t i = outline->options.order.count; !order && i--;)
        order = sort_key_compare(outline->stacks->profile, &outline->options.order.keys[i],
                                 row_value(&outline->rows, left, i),
                                 row_value(&outline->rows, right, i));
    return order;
}

/* A tree of a function begins with that function, for which the row's own line stands. */
static void add_tree(struct outline *outline, struct outline_line top)
{
    const call_tree *tree = &top.row->tree;
    uint32_t skipped = sort_order_has(&outline->options.order, "symbol");
    AUTO(u64_vec_deinit) u64_vec path = {0};
    vec_push(&path, top.id);
    VEC_EACH (node, tree) {
        uint32_t depth = node->depth - skipped;
        if (node->depth < skipped || depth >= path.count)
            continue;
        path.count = depth + 1;
        uint64_t id = extend_id(*vec_last(&path) + node->is_inlined,
                                intern_text(&outline->stacks->profile->naming.strings, node->name));
        bool has_children = node + 1 < tree->items + tree->count && node[1].depth > node->depth;
        vec_push(&outline->lines, (struct outline_line){id, top.row, node, depth + 1, has_children,
                                                        is_open(outline, id)});
        if (is_open(outline, id))
            vec_push(&path, id);
    }
}

void outline_build(struct outline *outline)
{
    struct row_options *options = &outline->options;
    bool has_stacks = outline->stacks->profile->has_stacks;
    options->with_children = has_stacks;
    options->tree_order = !has_stacks           ? TREE_NONE
                          : options->tree_order ? options->tree_order
                                                : TREE_CALLEE;
    options->min_node_percent = outline->shows_light_nodes ? 0 : LEAST_NODE_PERCENT;
    options->wants_tree = wants_tree;
    options->context = outline;
    rows_deinit(&outline->rows);
    rows_build_from(&outline->rows, outline->stacks, options);
    if (outline->rows.shown.count)
        qsort_r(outline->rows.shown.items, outline->rows.shown.count,
                VEC_ITEM_BYTES(&outline->rows.shown), compare_rows, outline);
    outline->lines.count = 0;
    VEC_EACH (row, &outline->rows.shown) {
        if ((*row)->event != outline->event || !matches_search(outline, *row))
            continue;
        uint64_t id = id_of(&outline->rows, *row);
        vec_push(&outline->lines,
                 (struct outline_line){id, *row, NULL, 0, has_stacks,
                                       (*row)->tree.count && is_open(outline, id)});
        add_tree(outline, *vec_last(&outline->lines));
    }
}

void outline_set_open(struct outline *outline, const struct outline_line *line, bool opens)
{
    if (line->can_open)
        map64_set(&outline->open, line->id, opens);
    outline->shows_light_nodes |=
        opens && percent_of(line->row->children.period,
                            outline->rows.totals.items[outline->event].period) < LEAST_NODE_PERCENT;
}

void outline_open_all(struct outline *outline, bool opens)
{
    map64_deinit(&outline->open);
    outline->opens_all = opens && outline->options.with_children;
    outline->shows_light_nodes = false;
}

static size_t add_key(struct sort_order *order, const char *name)
{
    size_t index = 0;
    error_free(sort_order_parse(order, name));
    while (index + 1 < order->count && strcmp(order->keys[index].name, name) != 0)
        index++;
    return index;
}

/* The stacks of one row, without the frames that have no bearing on it. */
struct narrowing {
    const struct outline *outline;
    const struct row *row;
    bool *is_of_row; /* by function */
    struct function_stacks stacks;
};

static void narrowing_deinit(struct narrowing *narrowing)
{
    free(narrowing->is_of_row);
    function_stacks_deinit(&narrowing->stacks);
}

static struct error *narrow_part(void *context, size_t index, size_t worker)
{
    (void)worker;
    const struct narrowing *narrowing = context;
    const struct function *functions = narrowing->stacks.profile->naming.functions.items;
    const struct stacks *part = &narrowing->outline->stacks->parts.items[index];
    bool by_self = narrowing->row->self.samples,
         needs_leaf = by_self || narrowing->outline->options.zoom.has_object;
    struct stacks narrow = {0};
    AUTO(u32_vec_deinit) u32_vec kept = {0};
    for (uint32_t id = 0; id < intern_count(&part->table); id++) {
        const uint32_t *words = intern_key(&part->table, id);
        bool has_row = false, is_leaf = true;
        kept.count = 0;
        vec_push(&kept, words[STACK_CONTEXT]);
        vec_push(&kept, words[STACK_DATA]);
        for (uint32_t i = STACK_LEAF; i < intern_length(&part->table, id) && (is_leaf || !by_self);
             i++) {
            has_row |= narrowing->is_of_row[words[i]];
            if (narrowing->is_of_row[words[i]] || (is_leaf && needs_leaf))
                vec_push(&kept, words[i]);
            is_leaf &= functions[words[i]].is_inlined;
        }
        if (has_row)
            stacks_add(&narrow, kept.items, kept.count, part->weights.items[id]);
    }
    narrowing->stacks.parts.items[index] = narrow;
    return NULL;
}

/* All stacks would give a row for each function in each thread. */
static void narrow_to_row(struct narrowing *narrowing, const struct outline *outline,
                          const struct row *row)
{
    const struct profile *profile = outline->stacks->profile;
    const struct sort_order *order = &outline->options.order;
    *narrowing = (struct narrowing){outline,
                                    row,
                                    must_calloc(profile->naming.functions.count, sizeof(bool)),
                                    {.profile = profile}};
    for (size_t id = 0; id < profile->naming.functions.count; id++) {
        narrowing->is_of_row[id] = row->self.samples || profile->passes_function[id];
        for (size_t i = 0; i < order->count; i++)
            if (order->keys[i].source == KEY_OF_CODE)
                narrowing->is_of_row[id] &= sort_key_value(profile, &order->keys[i],
                                                           &profile->naming.functions.items[id]) ==
                                            row_value(&outline->rows, row, i);
    }
    vec_extend(&narrowing->stacks.parts, outline->stacks->parts.count);
    error_free(
        parallel_run(profile->threads, narrowing->stacks.parts.count, narrow_part, narrowing));
}

bool outline_heaviest(const struct outline *outline, const struct row *row, const char *first,
                      const char *second, uint32_t values[2])
{
    struct row_options options = {.order = outline->options.order,
                                  .with_children = !row->self.samples,
                                  .zoom = outline->options.zoom};
    const size_t indexes[] = {add_key(&options.order, first), add_key(&options.order, second)};
    AUTO(narrowing_deinit) struct narrowing narrowing;
    narrow_to_row(&narrowing, outline, row);
    AUTO(rows_deinit) struct rows finer;
    rows_build_from(&finer, &narrowing.stacks, &options);
    VEC_EACH (part, &finer.shown) {
        bool is_part = (*part)->event == row->event;
        for (size_t i = 0; i < outline->options.order.count; i++)
            is_part &= row_value(&finer, *part, i) == row_value(&outline->rows, row, i);
        for (size_t i = 0; is_part && i < ARRAY_SIZE(indexes); i++)
            values[i] = row_value(&finer, *part, indexes[i]);
        if (is_part)
            return true;
    }
    return false;
}

void outline_deinit(struct outline *outline)
{
    rows_deinit(&outline->rows);
    vec_deinit(&outline->lines);
    map64_deinit(&outline->open);
    free(outline->search);
}
