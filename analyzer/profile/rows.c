#include "analyzer/profile/rows.h"

#include "analyzer/profile/counted.h"
#include "analyzer/profile/group_rows.h"
#include "common/parallel.h"

/* One part of the profile has rows of its own, so that the parts can be gone over at once. */
struct part_rows {
    struct map64 scopes; /* numbers the pairs of a context's group and a data group */
    struct map64 numbers;
    VEC(struct part_row {
        struct row row;
        uint32_t seen_in; /* the last stack that counted for it: recursion counts once */
        uint32_t shared;  /* its number among all rows */
    }) rows;
    /* By tree, where its paths start in the table's words. A path itself is eight times that. */
    VEC(u32_vec) starts;
    char padding[64]; /* keeps the next part off our cache lines */
};

struct builder {
    struct rows *rows;
    const stack_parts *stacks; /* of functions */
    bool has_lines;
    u32_vec group_of[3]; /* by enum key_source, then by context or function */
    VEC(struct part_rows) parts;
    u32_vec tree_of_row; /* one more than the number of its tree, or 0 */
    VEC(struct row *) with_trees;
};

static void add_group(struct builder *builder, enum key_source source, uint32_t event,
                      const void *subject)
{
    const struct sort_order *order = &builder->rows->options->order;
    uint32_t values[GROUP_FIRST_VALUE + MAX_SORT_KEYS] = {event};
    for (size_t i = 0; i < order->count; i++)
        if (order->keys[i].source == source)
            values[GROUP_FIRST_VALUE + i] =
                sort_key_value(builder->rows->profile, &order->keys[i], subject);
    vec_push(&builder->group_of[source],
             intern_add(&builder->rows->groups[source], values, GROUP_FIRST_VALUE + order->count));
}

static void make_groups(struct builder *builder)
{
    const struct profile *profile = builder->rows->profile;
    bool has_data = (sort_order_details(&builder->rows->options->order) & DETAIL_DATA) ||
                    (profile->details & DETAIL_BRANCHES);
    for (uint32_t id = 0; id < (uint32_t)profile->contexts.count; id++) {
        struct context context = context_of(profile, id);
        add_group(builder, KEY_OF_CONTEXT, context.event, &context);
    }
    VEC_EACH (function, &profile->naming.functions) {
        add_group(builder, KEY_OF_CODE, 0, function);
        if (has_data)
            add_group(builder, KEY_OF_DATA, 0, function);
    }
}

/* One stack, with what all of its rows have in common. */
struct visit {
    const uint32_t *functions; /* from the leaf */
    uint32_t position;         /* of those, in the table's words */
    uint32_t depth, serial;
    uint32_t self; /* the frame that the sample counts for; those before it were inlined into it */
    struct weight weight;
    uint32_t context_group, data_group;
    uint64_t scope;
};

static bool is_in_zoom(const struct rows *rows, uint32_t context_id, uint32_t function)
{
    const struct zoom *zoom = &rows->options->zoom;
    struct context context = context_of(rows->profile, context_id);
    return (!zoom->has_event || context.event == zoom->event) &&
           (!zoom->has_pid || context.pid == zoom->pid) &&
           (!zoom->has_tid || context.tid == zoom->tid) &&
           (!zoom->hides_idle || context.pid || context.is_outside) &&
           (!zoom->has_object ||
            rows->profile->naming.functions.items[function].object == zoom->object);
}

/* How many of a stack's functions count. */
static uint32_t depth_of(const struct rows *rows, const struct intern *table, uint32_t id)
{
    const uint32_t *functions = intern_key(table, id) + STACK_LEAF;
    uint32_t whole = intern_length(table, id) - STACK_LEAF, depth = 0;
    uint64_t frames = rows->options->max_depth;
    if (LIKELY(!frames))
        return whole;
    while (frames && depth < whole)
        frames -= !rows->profile->naming.functions.items[functions[depth++]].is_inlined;
    return depth;
}

typedef void (*stack_visitor)(const struct builder *, struct part_rows *, const struct visit *);

static ALWAYS_INLINE void visit_stacks(const struct builder *builder, size_t index,
                                       stack_visitor visitor)
{
    const struct profile *profile = builder->rows->profile;
    const struct stacks *part = &builder->stacks->items[index];
    struct part_rows *own = &builder->parts.items[index];
    VEC_EACH (row, &own->rows)
        row->seen_in = 0;
    for (uint32_t id = 0; id < intern_count(&part->table); id++) {
        const uint32_t *words = intern_key(&part->table, id);
        struct visit visit = {
            .functions = words + STACK_LEAF,
            .position = part->table.positions.items[id] + STACK_LEAF,
            .depth = intern_length(&part->table, id) - STACK_LEAF,
            .serial = id + 1,
            .weight = part->weights.items[id],
            .context_group = builder->group_of[KEY_OF_CONTEXT].items[words[STACK_CONTEXT]],
            .data_group = words[STACK_DATA] == NO_ID
                              ? 0
                              : builder->group_of[KEY_OF_DATA].items[words[STACK_DATA]],
        };
        visit.scope =
            map64_number(&own->scopes, (uint64_t)visit.data_group << 32 | visit.context_group);
        while (!builder->has_lines && visit.self + 1 < visit.depth &&
               profile->naming.functions.items[visit.functions[visit.self]].is_inlined)
            visit.self++;
        visit.depth = depth_of(builder->rows, &part->table, id);
        if (is_in_zoom(builder->rows, words[STACK_CONTEXT], visit.functions[visit.self]))
            visitor(builder, own, &visit);
    }
}

/* The row of a stack's nth frame, or NULL if the filters hide it or this stack has met it already.
 */
static ALWAYS_INLINE struct part_row *meet_row(const struct builder *builder, struct part_rows *own,
                                               const struct visit *visit, uint32_t nth)
{
    const struct rows *rows = builder->rows;
    uint32_t id = visit->functions[nth];
    const struct function *function = &rows->profile->naming.functions.items[id];
    if (!rows->profile->passes_function[id] && (nth != visit->self || function_is_elided(function)))
        return NULL;
    uint32_t code_group = builder->group_of[KEY_OF_CODE].items[id];
    uint32_t number = map64_get(&own->numbers, visit->scope << 32 | code_group);
    if (UNLIKELY(number == NO_ID)) {
        number = map64_number(&own->numbers, visit->scope << 32 | code_group);
        vec_push(&own->rows,
                 (struct part_row){
                     .row = {.event = intern_key(&rows->groups[KEY_OF_CONTEXT],
                                                 visit->context_group)[GROUP_EVENT],
                             .groups = {visit->context_group, code_group, visit->data_group}}});
    }
    struct part_row *met = &own->rows.items[number];
    *(function->is_kernel ? &met->row.in_kernel : &met->row.in_user) = true;
    met->row.has_own_code |= !function->is_inlined;
    if (met->seen_in == visit->serial)
        return NULL;
    met->seen_in = visit->serial;
    return met;
}

static void count_stack(const struct builder *builder, struct part_rows *own,
                        const struct visit *visit)
{
    for (uint32_t i = 0; i <= visit->depth; i++) {
        struct part_row *met = meet_row(builder, own, visit, i ? i - 1 : visit->self);
        if (met && i == 0) {
            weight_add(&met->row.self, visit->weight);
            if (builder->rows->profile->naming.functions.items[visit->functions[visit->self]]
                    .is_kernel)
                met->row.kernel_period += visit->weight.period;
        }
        if (met)
            weight_add(&met->row.children, visit->weight);
    }
}

static struct error *count_part(void *builder, size_t index, size_t worker)
{
    (void)worker;
    visit_stacks(builder, index, count_stack);
    return NULL;
}

static void join_parts(struct builder *builder)
{
    struct rows *rows = builder->rows;
    AUTO(intern_deinit) struct intern numbers = {0};
    VEC_EACH (part, &builder->parts) {
        VEC_EACH (own, &part->rows) {
            own->shared = intern_add(&numbers, own->row.groups, ARRAY_SIZE(own->row.groups));
            weight_add(&rows->totals.items[own->row.event], own->row.self);
            if (own->shared == rows->all.count) {
                vec_push(&rows->all, own->row);
                continue;
            }
            struct row *row = &rows->all.items[own->shared];
            weight_add(&row->self, own->row.self);
            weight_add(&row->children, own->row.children);
            row->kernel_period += own->row.kernel_period;
            row->in_kernel |= own->row.in_kernel;
            row->in_user |= own->row.in_user;
            row->has_own_code |= own->row.has_own_code;
        }
    }
}

/*
 * Callee order goes outwards from the row's innermost frame. Caller order goes inwards: from the
 * row's outermost frame, or, for a row of self time alone, from the top of the stack.
 */
static void collect_paths(const struct builder *builder, struct part_rows *own,
                          const struct visit *visit)
{
    const struct row_options *options = builder->rows->options;
    bool goes_inwards = options->tree_order == TREE_CALLER;
    for (uint32_t i = 0; i < (options->with_children ? visit->depth : 1); i++) {
        uint32_t start = goes_inwards ? visit->depth - 1 - i : i;
        const struct part_row *met =
            meet_row(builder, own, visit, options->with_children ? start : visit->self);
        uint32_t tree = met ? builder->tree_of_row.items[met->shared] : 0;
        if (tree)
            vec_push(&own->starts.items[tree - 1], visit->position + start);
    }
}

/* The stack that has a word. It is `id` or a later one, and most often near. */
static uint32_t stack_at(const struct intern *table, uint32_t id, uint32_t position)
{
    const uint32_t *positions = table->positions.items;
    size_t step = 1;
    for (; id + step < intern_count(table) && positions[id + step] <= position; step *= 2)
        id += (uint32_t)step;
    while (step /= 2)
        if (id + step < intern_count(table) && positions[id + step] <= position)
            id += (uint32_t)step;
    return id;
}

static void add_paths(const struct rows *rows, const struct stacks *part, const u32_vec *starts,
                      call_path_vec *paths)
{
    bool goes_inwards = rows->options->tree_order == TREE_CALLER;
    uint32_t id = 0;
    VEC_EACH (position, starts) {
        id = stack_at(&part->table, id, *position);
        const uint32_t *functions = intern_key(&part->table, id) + STACK_LEAF;
        uint32_t start = *position - part->table.positions.items[id] - STACK_LEAF;
        uint32_t length = goes_inwards ? start + 1 : depth_of(rows, &part->table, id) - start;
        vec_push(paths, (struct call_path){functions + start, length, goes_inwards ? -1 : 1,
                                           part->weights.items[id]});
    }
}

static uint64_t period_of(const struct rows *rows, const struct row *row)
{
    return rows->options->with_children ? row->children.period : row->self.period;
}

/* The least period that is `percent` of a row's event. */
static uint64_t threshold(const struct rows *rows, const struct row *row, double percent)
{
    uint64_t total = rows->totals.items[row->event].period;
    long double exact = (long double)total * (long double)percent / 100;
    uint64_t floor = exact < (long double)total ? (uint64_t)exact : total;
    return floor + ((long double)floor < exact);
}

bool row_is_hidden(const struct rows *rows, const struct row *row)
{
    const struct row_options *options = rows->options;
    for (size_t i = 0; (options->symbol_part || options->hides_orphans) && i < options->order.count;
         i++) {
        const struct sort_key *key = &options->order.keys[i];
        bool is_symbol = options->symbol_part && !strcmp(key->name, "symbol");
        if (!is_symbol && !(options->hides_orphans && key->part == PART_PARENT))
            continue;
        const char *text = sort_key_text(rows->profile, key, row_value(rows, row, i));
        if (is_symbol ? !strstr(text, options->symbol_part) : !strcmp(text, NO_PARENT))
            return true;
    }
    return false;
}

static void settle_totals(struct rows *rows)
{
    const struct row_options *options = rows->options;
    for (size_t event = 0; options->totals && event < rows->totals.count; event++)
        rows->totals.items[event] = options->totals[event];
    for (size_t i = 0; options->totals_skip_hidden && i < rows->all.count; i++) {
        const struct row *row = &rows->all.items[i];
        if (row_is_hidden(rows, row)) {
            rows->totals.items[row->event].samples -= row->self.samples;
            rows->totals.items[row->event].period -= row->self.period;
        }
    }
}

static int compare_rows(const void *a, const void *b, void *argument)
{
    const struct rows *rows = argument;
    const struct row *left = *(struct row *const *)a, *right = *(struct row *const *)b;
    int order = compare_u64(left->event, right->event);
    const struct sort_key *first = &rows->options->order.keys[0];
    if (!order && first->part == PART_TIME)
        order = sort_key_compare(rows->profile, first, row_value(rows, left, 0),
                                 row_value(rows, right, 0));
    if (!order && rows->options->sorts_by_samples)
        order = compare_u64(right->self.samples, left->self.samples);
    order = order ? order : compare_u64(period_of(rows, right), period_of(rows, left));
    order = order ? order : compare_u64(right->self.period, left->self.period);
    for (size_t i = 0; !order && i < rows->options->order.count; i++)
        order = sort_key_compare(rows->profile, &rows->options->order.keys[i],
                                 row_value(rows, left, i), row_value(rows, right, i));
    return order;
}

static struct error *collect_part(void *argument, size_t index, size_t worker)
{
    (void)worker;
    const struct builder *builder = argument;
    vec_extend(&builder->parts.items[index].starts, builder->with_trees.count);
    visit_stacks(builder, index, collect_paths);
    return NULL;
}

static size_t count_paths(const struct builder *builder, size_t tree)
{
    size_t count = 0;
    VEC_EACH (part, &builder->parts)
        count += part->starts.items[tree].count;
    return count;
}

/* As many as keep the heaviest trees, which come first, within half of the stacks' own memory. */
static size_t threads_for_trees(const struct builder *builder)
{
    size_t most = min_u64(builder->rows->profile->threads, builder->with_trees.count), threads = 0;
    uint64_t room_bytes = 0, used_bytes = 0;
    VEC_EACH (part, builder->stacks)
        room_bytes += part->table.words.count * sizeof(uint32_t) / 2 + 2 * MIB;
    for (; threads < most; threads++) {
        used_bytes += count_paths(builder, threads) * CALL_TREE_BYTES_PER_PATH;
        if (threads >= 2 && used_bytes > room_bytes)
            break;
    }
    return threads;
}

static struct error *build_tree(void *argument, size_t index, size_t worker)
{
    (void)worker;
    const struct builder *builder = argument;
    const struct rows *rows = builder->rows;
    struct row *row = builder->with_trees.items[index];
    call_path_vec paths = {0};
    vec_reserve(&paths, count_paths(builder, index));
    for (size_t part = 0; part < builder->parts.count; part++) {
        u32_vec *starts = &builder->parts.items[part].starts.items[index];
        add_paths(rows, &builder->stacks->items[part], starts, &paths);
        vec_deinit(starts);
    }
    call_tree_build(&row->tree, &paths, &rows->profile->naming,
                    threshold(rows, row, rows->options->min_node_percent));
    return NULL;
}

static void build_trees(struct builder *builder)
{
    struct rows *rows = builder->rows;
    const struct row_options *options = rows->options;
    vec_extend(&builder->tree_of_row, rows->all.count);
    VEC_EACH (row, &rows->shown) {
        if (period_of(rows, *row) >= threshold(rows, *row, options->min_node_percent) &&
            (!options->wants_tree || options->wants_tree(options->context, rows, *row))) {
            vec_push(&builder->with_trees, *row);
            builder->tree_of_row.items[*row - rows->all.items] =
                (uint32_t)builder->with_trees.count;
        }
    }
    if (builder->with_trees.count)
        error_free(
            parallel_run(rows->profile->threads, builder->parts.count, collect_part, builder));
    error_free(
        parallel_run(threads_for_trees(builder), builder->with_trees.count, build_tree, builder));
}

static bool has_own_samples(const struct rows *rows, const struct row *row)
{
    for (size_t i = 0; rows->options->joins_groups && i < MAX_GROUP_EVENTS; i++)
        if (row_group_weights(rows, row)->of[i].samples)
            return true;
    return row->self.samples;
}

void rows_build_from(struct rows *rows, const struct function_stacks *stacks,
                     const struct row_options *options)
{
    const struct profile *profile = stacks->profile;
    *rows = (struct rows){.options = options, .profile = profile};
    struct builder builder = {.rows = rows,
                              .stacks = &stacks->parts,
                              .has_lines = options->has_finer_lines ||
                                           (sort_order_details(&options->order) & DETAIL_LINES)};
    vec_extend(&rows->totals, profile->events.count);
    make_groups(&builder);
    vec_extend(&builder.parts, profile->parts.count);
    error_free(parallel_run(profile->threads, builder.parts.count, count_part, &builder));
    join_parts(&builder);
    settle_totals(rows);
    if (options->joins_groups)
        rows_join_groups(rows);
    VEC_EACH (row, &rows->all)
        if ((options->with_children || has_own_samples(rows, row)) &&
            period_of(rows, row) >= threshold(rows, row, options->min_row_percent) &&
            !row_is_hidden(rows, row))
            vec_push(&rows->shown, row);
    if (rows->shown.count)
        qsort_r(rows->shown.items, rows->shown.count, VEC_ITEM_BYTES(&rows->shown), compare_rows,
                rows);
    if (options->tree_order != TREE_NONE)
        build_trees(&builder);
    for (size_t i = 0; i < ARRAY_SIZE(builder.group_of); i++)
        vec_deinit(&builder.group_of[i]);
    VEC_EACH (part, &builder.parts) {
        map64_deinit(&part->scopes);
        map64_deinit(&part->numbers);
        vec_deinit(&part->rows);
        vec_deinit(&part->starts);
    }
    vec_deinit(&builder.parts);
    vec_deinit(&builder.tree_of_row);
    vec_deinit(&builder.with_trees);
}

void rows_build(struct rows *rows, const struct profile *profile, const struct row_options *options)
{
    AUTO(function_stacks_deinit) struct function_stacks stacks;
    function_stacks_build(&stacks, profile);
    rows_build_from(rows, &stacks, options);
}

void rows_deinit(struct rows *rows)
{
    for (size_t i = 0; i < ARRAY_SIZE(rows->groups); i++)
        intern_deinit(&rows->groups[i]);
    VEC_EACH (row, &rows->all)
        vec_deinit(&row->tree);
    vec_deinit(&rows->totals);
    vec_deinit(&rows->all);
    vec_deinit(&rows->shown);
    vec_deinit(&rows->group_weights);
}
