#include "analyzer/cli/web/page_data.h"

#include "analyzer/cli/web/page_tree.h"
#include "common/sort.h"
#include "common/text.h"

/* With the tree's limits and the timeline's, these keep a page under 10 MB. */
enum { MAX_CELLS = 400000, MAX_THREADS_LISTED = 50000, NODE_BITS = 18, THREAD_BITS = 17 };

struct encoder {
    const struct session *session;
    const struct profile *profile;
    const struct timeline *timeline;
    struct folding folding;
    struct page_tree tree;
    struct buf *out;
    json_t *root;
    uint32_t shift, columns;
    VEC(struct cpu_place) rows;
    u32_vec row_of_cpu;  /* by CPU plus one */
    u32_vec thread_rank; /* by the timeline's number */
    uint64_t usual_period;
};

static void put_number(struct buf *out, uint64_t value)
{
    uint8_t *start = (uint8_t *)buf_room(out, 10), *at = start;
    for (; value >= 0x80; value >>= 7)
        *at++ = (uint8_t)(value | 0x80);
    *at++ = (uint8_t)value;
    out->size += (size_t)(at - start);
}

/* Twice the samples, plus one if the period follows, because it is not the usual one for each. */
static void put_weight(const struct encoder *encoder, struct weight weight)
{
    bool is_unusual = weight.period != weight.samples * encoder->usual_period;
    put_number(encoder->out, 2 * weight.samples + is_unusual);
    if (is_unusual)
        put_number(encoder->out, weight.period);
}

static void set(const struct encoder *encoder, const char *key, uint64_t value)
{
    json_object_set_new(encoder->root, key, json_real((double)value));
}

static int compare_places(const void *a, const void *b)
{
    const struct cpu_place *left = a, *right = b;
    const int32_t first[] = {left->node, left->socket, left->core, left->cpu},
                  second[] = {right->node, right->socket, right->core, right->cpu};
    size_t i = 0;
    while (i + 1 < ARRAY_SIZE(first) && first[i] == second[i])
        i++;
    return (first[i] > second[i]) - (first[i] < second[i]);
}

static void add_rows(struct encoder *encoder)
{
    const struct features *features = &encoder->session->recording.features;
    vec_extend(&encoder->row_of_cpu, MAX_CPUS + 1);
    uint32_t *row_of = encoder->row_of_cpu.items + 1;
    VEC_EACH (cell, &encoder->timeline->cells)
        row_of[cell->cpu] = 1;
    VEC_EACH (cpu, &features->sampled_cpus)
        row_of[*cpu] |= !row_of[-1] && filter_passes_cpu(&encoder->session->filter, *cpu);
    for (int32_t cpu = -1; cpu < MAX_CPUS; cpu++) {
        const struct cpu_place *place = row_of[cpu] ? features_place_of(features, cpu) : NULL;
        if (row_of[cpu])
            vec_push(&encoder->rows, place ? *place : (struct cpu_place){cpu, -1, -1, -1});
        row_of[cpu] = NO_ID;
    }
    vec_sort(&encoder->rows, compare_places);
    json_t *rows = json_array();
    for (uint32_t i = 0; i < encoder->rows.count; i++) {
        const struct cpu_place *place = &encoder->rows.items[i];
        row_of[place->cpu] = i;
        json_array_append_new(
            rows, json_pack("[iiii]", place->cpu, place->core, place->socket, place->node));
    }
    json_object_set_new(encoder->root, "cpus", rows);
}

static uint32_t column_of(const struct encoder *encoder, uint64_t time_ns)
{
    const struct timeline *timeline = encoder->timeline;
    time_ns = max_u64(timeline->first_ns, min_u64(time_ns, timeline->last_ns));
    return (uint32_t)((time_ns >> encoder->shift) - (timeline->first_ns >> encoder->shift));
}

static uint32_t cell_of(const struct encoder *encoder, int32_t cpu, uint64_t time_ns)
{
    return encoder->row_of_cpu.items[cpu + 1] * encoder->columns + column_of(encoder, time_ns);
}

/* Fewer columns where there are many CPUs and events, or too few samples to fill them. */
static void add_columns(struct encoder *encoder)
{
    const struct timeline *timeline = encoder->timeline;
    uint64_t layers = 0, most_samples = 0;
    VEC_EACH (event, &encoder->profile->tally.events) {
        layers += event->samples ? encoder->rows.count : 0;
        most_samples = max_u64(most_samples, event->samples);
    }
    uint64_t most =
        min_u64(max_u64(2, MAX_CELLS / max_u64(layers, 1)), max_u64(32, most_samples / 8));
    for (encoder->shift = timeline->shift; column_of(encoder, UINT64_MAX) >= most;)
        encoder->shift++;
    encoder->columns = column_of(encoder, UINT64_MAX) + 1;
    set(encoder, "columns", encoder->columns);
    set(encoder, "columnNs", UINT64_C(1) << encoder->shift);
    set(encoder, "startNs", timeline->first_ns >> encoder->shift << encoder->shift);
}

static void add_tree(const struct encoder *encoder)
{
    static const struct label rare = {"[rare calls]", "", LABEL_TRUNCATED};
    const struct page_tree *tree = &encoder->tree;
    AUTO(intern_deinit) struct intern objects = {0};
    AUTO(buf_deinit) struct buf names = {0}, object_names = {0};
    put_number(encoder->out, tree->labels.count);
    VEC_EACH (id, &tree->labels) {
        const struct label *label = *id == NO_ID ? &rare : &encoder->folding.labels.items[*id];
        uint32_t known = intern_count(&objects), object = intern_string(&objects, label->object);
        if (object == known)
            buf_printf(&object_names, "%s\n", label->object);
        buf_add_string(&names, label->name);
        buf_add_char(&names, '\n');
        put_number(encoder->out, label->kind);
        put_number(encoder->out, object);
    }
    json_object_set_new(encoder->root, "names", json_string(buf_string(&names)));
    json_object_set_new(encoder->root, "objects", json_string(buf_string(&object_names)));
    set(encoder, "leastSamples", tree->least_samples);
    set(encoder, "rareSamples", tree->rare_samples);
    put_number(encoder->out, tree->nodes.count);
    for (uint32_t i = 0; i < tree->nodes.count; i++) {
        const struct page_node *node = &tree->nodes.items[i];
        put_number(encoder->out, node->parent == NO_ID ? 0 : i - node->parent);
        put_number(encoder->out, node->label);
        put_weight(encoder, node->self);
    }
}

static int compare_threads(const void *a, const void *b, void *argument)
{
    const struct timeline *timeline = argument;
    uint32_t left = *(const uint32_t *)a, right = *(const uint32_t *)b;
    int order = compare_u64(timeline->thread_weights.items[right].samples,
                            timeline->thread_weights.items[left].samples);
    return order ? order
                 : memcmp(intern_key(&timeline->threads, left),
                          intern_key(&timeline->threads, right), sizeof(struct timed_thread));
}

/* The busiest are listed. All the others have the number after the last. */
static void add_threads(struct encoder *encoder)
{
    const struct timeline *timeline = encoder->timeline;
    AUTO(u32_vec_deinit) u32_vec order = {0};
    for (uint32_t id = 0; id < timeline->thread_weights.count; id++)
        if (timeline->thread_weights.items[id].samples)
            vec_push(&order, id);
    if (order.count)
        qsort_r(order.items, order.count, sizeof(uint32_t), compare_threads, (void *)timeline);
    uint32_t listed = (uint32_t)min_u64(order.count, MAX_THREADS_LISTED);
    AUTO(map64_deinit) struct map64 numbers = {0};
    AUTO(buf_deinit) struct buf names = {0};
    vec_extend(&encoder->thread_rank, timeline->thread_weights.count);
    put_number(encoder->out, listed);
    for (uint32_t i = 0; i < order.count; i++) {
        encoder->thread_rank.items[order.items[i]] = (uint32_t)min_u64(i, listed);
        if (i >= listed)
            continue;
        struct timed_thread thread = timeline_thread_of(timeline, order.items[i]);
        size_t known = numbers.count;
        uint32_t name = map64_number(&numbers, thread.comm);
        if (name == known) {
            text_add_inert(&names,
                           thread.comm == NO_ID
                               ? "[unknown]"
                               : intern_text(&encoder->session->machine.names, thread.comm),
                           "");
            buf_add_char(&names, '\n');
        }
        const uint32_t fields[] = {thread.event, name, (uint32_t)thread.pid,
                                   (uint32_t)thread.tid - (uint32_t)thread.pid};
        for (size_t n = 0; n < ARRAY_SIZE(fields); n++)
            put_number(encoder->out, fields[n]);
        put_weight(encoder, timeline->thread_weights.items[order.items[i]]);
    }
    json_object_set_new(encoder->root, "threadNames", json_string(buf_string(&names)));
    set(encoder, "threadsLeftOut", order.count - listed);
}

/* Sorts `order`, and returns how many distinct keys it has. */
static size_t sort_and_count(keyed_vec *order)
{
    AUTO(keyed_vec_deinit) keyed_vec scratch = {0};
    sort_keyed(order, &scratch);
    size_t count = 0;
    for (size_t i = 0; i < order->count; i++)
        count += !i || order->items[i].key != order->items[i - 1].key;
    return count;
}

static void add_cells(const struct encoder *encoder, bool is_needed)
{
    AUTO(keyed_vec_deinit) keyed_vec order = {0};
    const struct timed_cell *cells = encoder->timeline->cells.items;
    for (size_t i = 0; is_needed && i < encoder->timeline->cells.count; i++)
        vec_push(&order,
                 (struct keyed){(uint64_t)cells[i].event * encoder->rows.count * encoder->columns +
                                    cell_of(encoder, cells[i].cpu, cells[i].time_ns),
                                i});
    put_number(encoder->out, sort_and_count(&order));
    for (uint64_t i = 0, previous = 0; i < order.count;) {
        struct weight weight = {0};
        uint64_t idle_period = 0;
        put_number(encoder->out, order.items[i].key - previous);
        for (previous = order.items[i].key; i < order.count && order.items[i].key == previous;
             i++) {
            weight_add(&weight, cells[order.items[i].value].weight);
            idle_period += cells[order.items[i].value].idle_period;
        }
        put_number(encoder->out, (uint64_t)percent_of(idle_period, weight.period));
        put_weight(encoder, weight);
    }
}

static void add_samples(const struct encoder *encoder)
{
    AUTO(keyed_vec_deinit) keyed_vec order = {0};
    vec_reserve(&order, encoder->timeline->kept.count);
    VEC_EACH (sample, &encoder->timeline->kept) {
        uint32_t stack = encoder->folding.list.places.items[sample->part].items[sample->stack];
        uint64_t cell = cell_of(encoder, sample->cpu, sample->time_ns);
        if (stack != NO_ID)
            vec_push(&order, (struct keyed){
                                 (cell << THREAD_BITS | encoder->thread_rank.items[sample->thread])
                                         << NODE_BITS |
                                     encoder->tree.node_of_stack.items[stack],
                                 sample->period});
    }
    put_number(encoder->out, sort_and_count(&order));
    for (uint64_t i = 0, previous = 0; i < order.count;) {
        uint64_t key = order.items[i].key, cell = key >> (THREAD_BITS + NODE_BITS);
        struct weight weight = {0};
        for (; i < order.count && order.items[i].key == key; i++)
            weight_add(&weight, (struct weight){1, order.items[i].value});
        put_number(encoder->out, cell - previous);
        put_number(encoder->out, key >> NODE_BITS & ((1 << THREAD_BITS) - 1));
        put_number(encoder->out, key & ((1 << NODE_BITS) - 1));
        put_weight(encoder, weight);
        previous = cell;
    }
}

/* As runs of cells, each a distance from the last and a length. */
static void add_losses(const struct encoder *encoder)
{
    size_t count = encoder->rows.count * encoder->columns;
    AUTO_FREE bool *is_lost = must_calloc(count + 1, sizeof(bool));
    VEC_EACH (loss, &encoder->timeline->losses) {
        int32_t cpu = loss->cpu >= 0 && loss->cpu < MAX_CPUS ? loss->cpu : -1;
        if (encoder->row_of_cpu.items[cpu + 1] == NO_ID || loss->from_ns > loss->until_ns ||
            !filter_overlaps_time(&encoder->session->filter, loss->from_ns, loss->until_ns))
            continue;
        uint32_t first = cell_of(encoder, cpu, loss->from_ns);
        memset(is_lost + first, true, cell_of(encoder, cpu, loss->until_ns) - first + 1);
    }
    for (size_t at = 0, previous = 0; at <= count; at++) {
        if (is_lost[at] != (at && is_lost[at - 1])) {
            put_number(encoder->out, at - previous);
            previous = at;
        }
    }
}

static void add_events(struct encoder *encoder)
{
    const struct profile *profile = encoder->profile;
    json_t *events = json_array();
    for (size_t i = 0; i < profile->events.count; i++) {
        const struct event *event = &profile->events.items[i];
        const struct weight *total = &profile->tally.events.items[i];
        AUTO_FREE char *name = text_inert(event->name);
        json_array_append_new(
            events, json_pack("{ss sf sf sb}", "name", name, "samples", (double)total->samples,
                              "period", (double)total->period, "isTime", event_counts_time(event)));
        if (!encoder->usual_period && total->samples)
            encoder->usual_period = total->period / total->samples;
    }
    json_object_set_new(encoder->root, "events", events);
    set(encoder, "usualPeriod", encoder->usual_period);
}

json_t *page_data_build(const struct session *session, const struct profile *profile,
                        struct buf *tables)
{
    struct encoder encoder = {.session = session,
                              .profile = profile,
                              .timeline = &profile->timeline,
                              .out = tables,
                              .root = json_object()};
    struct folding_options options = {.is_tracked = true};
    error_free(folding_parse_roots(&options.roots, "comm"));
    folding_build(&encoder.folding, profile, &options);
    page_tree_build(&encoder.tree, &encoder.folding);
    /* The sums were made before any function had a name. */
    bool has_sums =
        encoder.timeline->thinning && !session->filter.dsos.count && !session->filter.symbols.count;
    set(&encoder, "oneIn", UINT64_C(1) << encoder.timeline->thinning);
    json_object_set_new(encoder.root, "hasSums", json_boolean(has_sums));
    add_events(&encoder);
    add_rows(&encoder);
    add_columns(&encoder);
    add_tree(&encoder);
    add_threads(&encoder);
    add_cells(&encoder, has_sums);
    add_samples(&encoder);
    add_losses(&encoder);
    folding_deinit(&encoder.folding);
    page_tree_deinit(&encoder.tree);
    vec_deinit(&encoder.rows);
    vec_deinit(&encoder.row_of_cpu);
    vec_deinit(&encoder.thread_rank);
    return encoder.root;
}
