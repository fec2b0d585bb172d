#include "analyzer/profile/rows.h"

#include "common/parallel.h"

/* A group is the event, for a context, and then a value for each key, which is 0 if not its own. */
enum { GROUP_EVENT, GROUP_FIRST_VALUE };

struct builder {
    struct rows *rows;
    bool has_lines;
    u32_vec group_of[3]; /* by enum key_source, then by context or function */
    struct map64 scopes; /* numbers the pairs of a context's group and a data group */
    struct map64 row_numbers;
    VEC(struct tree_job {
        struct row *row;
        call_path_vec paths;
    })
    tree_jobs;
};

static void add_group(struct builder *builder, enum key_source source, uint32_t event,
                      const void *subject)
{
    const struct sort_order *order = &builder->rows->options->order;
    uint32_t values[GROUP_FIRST_VALUE + MAX_SORT_KEYS] = {event};
    for (size_t i = 0; i < order->count; i++)
        if (order->keys[i]->source == source)
            values[GROUP_FIRST_VALUE + i] = order->keys[i]->value(builder->rows->analysis, subject);
    vec_push(&builder->group_of[source],
             intern_add(&builder->rows->groups[source], values, GROUP_FIRST_VALUE + order->count));
}

static void make_groups(struct builder *builder)
{
    struct analysis *analysis = builder->rows->analysis;
    bool has_data = sort_order_details(&builder->rows->options->order) & DETAIL_DATA;
    for (uint32_t id = 0; id < intern_count(&analysis->profile.contexts); id++) {
        struct context context = context_of(&analysis->profile, id);
        add_group(builder, KEY_OF_CONTEXT, context.event, &context);
    }
    VEC_EACH (function, &analysis->naming.functions) {
        add_group(builder, KEY_OF_CODE, 0, function);
        if (has_data)
            add_group(builder, KEY_OF_DATA, 0, function);
    }
}

/* One stack, with what all of its rows have in common. */
struct visit {
    const uint32_t *functions; /* from the leaf */
    uint32_t depth, serial;
    uint32_t self; /* the frame that the sample counts for; those before it were inlined into it */
    struct weight weight;
    uint32_t context_group, data_group;
    uint64_t scope;
};

static bool is_in_zoom(const struct rows *rows, uint32_t context_id, uint32_t function)
{
    const struct zoom *zoom = &rows->options->zoom;
    struct context context = context_of(&rows->analysis->profile, context_id);
    return (!zoom->has_pid || context.pid == zoom->pid) &&
           (!zoom->has_tid || context.tid == zoom->tid) && (!zoom->hides_idle || context.pid) &&
           (!zoom->has_object ||
            rows->analysis->naming.functions.items[function].object == zoom->object);
}

static void visit_stacks(struct builder *builder,
                         void (*visitor)(struct builder *, const struct visit *))
{
    uint32_t serial = 0;
    VEC_EACH (row, &builder->rows->all)
        row->seen_in = 0;
    VEC_EACH (part, &builder->rows->analysis->profile.parts) {
        for (uint32_t id = 0; id < intern_count(&part->runs); id++) {
            const uint32_t *run = intern_key(&part->runs, id);
            struct visit visit = {
                .functions = run + STACK_LEAF,
                .depth = intern_length(&part->runs, id) - STACK_LEAF,
                .serial = ++serial,
                .weight = part->weights.items[id],
                .context_group = builder->group_of[KEY_OF_CONTEXT].items[run[STACK_CONTEXT]],
                .data_group = run[STACK_DATA] == NO_ID
                                  ? 0
                                  : builder->group_of[KEY_OF_DATA].items[run[STACK_DATA]],
            };
            visit.scope = map64_number(&builder->scopes,
                                       (uint64_t)visit.data_group << 32 | visit.context_group);
            while (!builder->has_lines && visit.self + 1 < visit.depth &&
                   builder->rows->analysis->naming.functions.items[visit.functions[visit.self]]
                       .is_inlined)
                visit.self++;
            if (is_in_zoom(builder->rows, run[STACK_CONTEXT], visit.functions[visit.self]))
                visitor(builder, &visit);
        }
    }
}

/* The row of a stack's nth frame, or NULL if the filters hide it or this stack has met it already.
 */
static struct row *meet_row(struct builder *builder, const struct visit *visit, uint32_t nth)
{
    struct rows *rows = builder->rows;
    uint32_t function = visit->functions[nth];
    if (nth != visit->self && !rows->analysis->passes_function[function])
        return NULL;
    uint32_t code_group = builder->group_of[KEY_OF_CODE].items[function];
    uint32_t number = map64_number(&builder->row_numbers, visit->scope << 32 | code_group);
    if (number == rows->all.count)
        vec_push(&rows->all,
                 (struct row){.event = intern_key(&rows->groups[KEY_OF_CONTEXT],
                                                  visit->context_group)[GROUP_EVENT],
                              .groups = {visit->context_group, code_group, visit->data_group},
                              .paths = NO_ID});
    struct row *row = &rows->all.items[number];
    *(rows->analysis->naming.functions.items[function].is_kernel ? &row->in_kernel
                                                                 : &row->in_user) = true;
    row->has_own_code |= !rows->analysis->naming.functions.items[function].is_inlined;
    if (row->seen_in == visit->serial)
        return NULL;
    row->seen_in = visit->serial;
    return row;
}

static void count_stack(struct builder *builder, const struct visit *visit)
{
    for (uint32_t i = 0; i <= visit->depth; i++) {
        struct row *row = meet_row(builder, visit, i ? i - 1 : visit->self);
        if (row && i == 0) {
            weight_add(&row->self, visit->weight);
            weight_add(&builder->rows->totals.items[row->event], visit->weight);
        }
        if (row)
            weight_add(&row->children, visit->weight);
    }
}

/*
 * Callee order goes outwards from the row's innermost frame. Caller order goes inwards: from the
 * row's outermost frame, or, for a row of self time alone, from the top of the stack.
 */
static void collect_paths(struct builder *builder, const struct visit *visit)
{
    const struct row_options *options = builder->rows->options;
    bool goes_inwards = options->tree_order == TREE_CALLER;
    for (uint32_t i = 0; i < (options->with_children ? visit->depth : 1); i++) {
        uint32_t start = goes_inwards ? visit->depth - 1 - i : i;
        const struct row *row =
            meet_row(builder, visit, options->with_children ? start : visit->self);
        if (row && row->paths != NO_ID)
            vec_push(&builder->tree_jobs.items[row->paths].paths,
                     (struct call_path){visit->functions + start,
                                        goes_inwards ? start + 1 : visit->depth - start,
                                        goes_inwards ? -1 : 1, visit->weight});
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

uint32_t row_value(const struct rows *rows, const struct row *row, size_t nth)
{
    enum key_source source = rows->options->order.keys[nth]->source;
    return intern_key(&rows->groups[source], row->groups[source])[GROUP_FIRST_VALUE + nth];
}

static int compare_rows(const void *a, const void *b, void *argument)
{
    const struct rows *rows = argument;
    const struct row *left = *(struct row *const *)a, *right = *(struct row *const *)b;
    int order = compare_u64(left->event, right->event);
    order = order ? order : compare_u64(period_of(rows, right), period_of(rows, left));
    order = order ? order : compare_u64(right->self.period, left->self.period);
    for (size_t i = 0; !order && i < rows->options->order.count; i++)
        order = sort_key_compare(rows->analysis, rows->options->order.keys[i],
                                 row_value(rows, left, i), row_value(rows, right, i));
    return order;
}

static struct error *build_tree(void *argument, size_t index, size_t worker)
{
    (void)worker;
    const struct builder *builder = argument;
    const struct rows *rows = builder->rows;
    struct tree_job *job = &builder->tree_jobs.items[index];
    call_tree_build(&job->row->tree, &job->paths, &rows->analysis->naming,
                    threshold(rows, job->row, rows->options->min_node_percent));
    return NULL;
}

static void build_trees(struct builder *builder)
{
    struct rows *rows = builder->rows;
    VEC_EACH (row, &rows->shown) {
        if (period_of(rows, *row) >= threshold(rows, *row, rows->options->min_node_percent) &&
            (!rows->options->wants_tree ||
             rows->options->wants_tree(rows->options->context, rows, *row))) {
            (*row)->paths = (uint32_t)builder->tree_jobs.count;
            vec_push(&builder->tree_jobs, (struct tree_job){.row = *row});
        }
    }
    if (builder->tree_jobs.count)
        visit_stacks(builder, collect_paths);
    error_free(
        parallel_run(rows->analysis->threads, builder->tree_jobs.count, build_tree, builder, NULL));
}

void rows_build(struct rows *rows, struct analysis *analysis, const struct row_options *options)
{
    *rows = (struct rows){.options = options, .analysis = analysis};
    struct builder builder = {.rows = rows,
                              .has_lines = sort_order_details(&options->order) & DETAIL_LINES};
    analysis_regroup(analysis);
    vec_extend(&rows->totals, analysis->recording.events.count);
    make_groups(&builder);
    visit_stacks(&builder, count_stack);
    VEC_EACH (row, &rows->all)
        if ((options->with_children || row->self.samples) &&
            period_of(rows, row) >= threshold(rows, row, options->min_row_percent))
            vec_push(&rows->shown, row);
    if (rows->shown.count)
        qsort_r(rows->shown.items, rows->shown.count, VEC_ITEM_BYTES(&rows->shown), compare_rows,
                rows);
    if (options->tree_order != TREE_NONE)
        build_trees(&builder);
    for (size_t i = 0; i < ARRAY_SIZE(builder.group_of); i++)
        vec_deinit(&builder.group_of[i]);
    map64_deinit(&builder.scopes);
    map64_deinit(&builder.row_numbers);
    vec_deinit(&builder.tree_jobs);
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
}
