#include "analyzer/cli/web/page_data.h"

#include <math.h>

#include "analyzer/cli/web/page_tree.h"
#include "common/sort.h"
#include "common/text.h"

/* With the tree's limits and the timeline's, these keep a page under 10 MB. */
enum { MAX_CELLS = 400000, MAX_THREADS_LISTED = 50000 };
/* The time of a sample that is no interval is cut to one of about 2^TICK_BITS ticks. */
enum { TICK_BITS = 20 };

struct encoder {
    const struct page_request *request;
    const struct session *session;
    const struct profile *profile;
    const struct timeline *timeline;
    struct folding folding;
    struct page_tree tree;
    struct buf *out;
    json_t *root;
    uint64_t first_ns, last_ns; /* of the samples, their ends and the tracks */
    uint32_t shift, tick_shift, columns;
    VEC(struct weight) totals; /* by event, without an old recording's */
    VEC(bool) has_sums;        /* by event */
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

static void put_numbers(struct buf *out, const uint64_t *values, size_t count)
{
    for (size_t i = 0; i < count; i++)
        put_number(out, values[i]);
}

/* Twice the samples, plus one if the period follows, because it is not the usual one for each. */
static void put_weight(const struct encoder *encoder, struct weight weight)
{
    bool is_unusual = weight.period != weight.samples * encoder->usual_period;
    put_number(encoder->out, 2 * weight.samples + is_unusual);
    if (is_unusual)
        put_number(encoder->out, weight.period);
}

static void add_line(struct buf *out, const char *name)
{
    text_add_inert(out, name, "");
    buf_add_char(out, '\n');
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

static uint64_t start_of(const struct encoder *encoder)
{
    return encoder->first_ns >> encoder->shift << encoder->shift;
}

static uint64_t column_of(const struct encoder *encoder, uint64_t time_ns)
{
    time_ns = max_u64(encoder->first_ns, min_u64(time_ns, encoder->last_ns));
    return (time_ns - start_of(encoder)) >> encoder->shift;
}

static uint32_t cell_of(const struct encoder *encoder, int32_t cpu, uint64_t time_ns)
{
    return encoder->row_of_cpu.items[cpu + 1] * encoder->columns +
           (uint32_t)column_of(encoder, time_ns);
}

static uint32_t event_of(const struct encoder *encoder, const struct timed_sample *sample)
{
    return timeline_thread_of(encoder->timeline, sample->thread).event;
}

static bool is_interval(const struct encoder *encoder, uint32_t event)
{
    return event_is_interval(&encoder->profile->events.items[event]);
}

static void find_span(struct encoder *encoder)
{
    const struct timeline *timeline = encoder->timeline;
    uint64_t first_ns = timeline->cells.count ? timeline->first_ns : UINT64_MAX,
             last_ns = timeline->last_ns;
    VEC_EACH (sample, &timeline->kept)
        if (sample->period && is_interval(encoder, event_of(encoder, sample)))
            last_ns = max_u64(last_ns, sample->time_ns + sample->period - 1);
    VEC_EACH (track, &encoder->request->tracks->all) {
        VEC_EACH (segment, &track->segments) {
            first_ns = min_u64(first_ns, segment->from_ns);
            last_ns = max_u64(last_ns, segment->until_ns - 1);
        }
    }
    encoder->first_ns = min_u64(first_ns, last_ns);
    encoder->last_ns = last_ns;
}

/* Fewer columns where there are many CPUs and events, or too few samples to fill them. */
static void add_columns(struct encoder *encoder)
{
    uint64_t layers = 0, most_samples = 0;
    for (uint32_t event = 0; event < encoder->totals.count; event++) {
        layers += encoder->has_sums.items[event] ? encoder->rows.count : 0;
        most_samples = max_u64(most_samples, encoder->totals.items[event].samples);
    }
    uint64_t most =
        min_u64(max_u64(2, MAX_CELLS / max_u64(max_u64(layers, encoder->rows.count), 1)),
                min_u64(max_u64(32, most_samples / 8), MAX_TIME_BINS));
    find_span(encoder);
    for (encoder->shift = encoder->timeline->shift; column_of(encoder, UINT64_MAX) >= most;)
        encoder->shift++;
    while (encoder->tick_shift < encoder->shift &&
           (encoder->last_ns - encoder->first_ns) >> encoder->tick_shift >> TICK_BITS)
        encoder->tick_shift++;
    encoder->columns = (uint32_t)column_of(encoder, UINT64_MAX) + 1;
    set(encoder, "columns", encoder->columns);
    set(encoder, "columnNs", UINT64_C(1) << encoder->shift);
    set(encoder, "tickNs", UINT64_C(1) << encoder->tick_shift);
    set(encoder, "firstNs", encoder->first_ns - start_of(encoder));
    set(encoder, "lastNs", encoder->last_ns - start_of(encoder));
    json_object_set_new(encoder->root, "startNs", json_wide(start_of(encoder)));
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
    size_t old_count = encoder->request->is_compared ? tree->nodes.count : 0;
    put_number(encoder->out, old_count);
    for (size_t i = 0; i < old_count; i++)
        put_weight(encoder, tree->nodes.items[i].old);
}

struct ranked_thread {
    uint64_t key, samples; /* the first is its process's samples */
    struct timed_thread thread;
    uint32_t id;
};

typedef VEC(struct ranked_thread) ranked_thread_vec;

static int compare_threads(const void *a, const void *b)
{
    const struct ranked_thread *left = a, *right = b;
    int order = compare_u64(right->key, left->key);
    order = order ? order : compare_u64((uint32_t)left->thread.pid, (uint32_t)right->thread.pid);
    order = order ? order : compare_u64(right->samples, left->samples);
    return order ? order : memcmp(&left->thread, &right->thread, sizeof(left->thread));
}

/* A process's threads stay together, so that a cut leaves all but one process whole or absent. */
static ranked_thread_vec rank_threads(const struct timeline *timeline)
{
    ranked_thread_vec ranked = {0};
    AUTO(map64_deinit) struct map64 processes = {0};
    AUTO_FREE uint64_t *samples = must_calloc(timeline->thread_weights.count, sizeof(*samples));
    for (uint32_t id = 0; id < timeline->thread_weights.count; id++) {
        struct ranked_thread own = {0, timeline->thread_weights.items[id].samples,
                                    timeline_thread_of(timeline, id), id};
        own.key = map64_number(&processes, (uint32_t)own.thread.pid);
        samples[own.key] += own.samples;
        if (own.samples)
            vec_push(&ranked, own);
    }
    VEC_EACH (thread, &ranked)
        thread->key = samples[thread->key];
    vec_sort(&ranked, compare_threads);
    return ranked;
}

/* The busiest are listed. All the others have the number after the last. */
static void add_threads(struct encoder *encoder)
{
    const struct timeline *timeline = encoder->timeline;
    ranked_thread_vec order = rank_threads(timeline);
    uint32_t listed = (uint32_t)min_u64(order.count, MAX_THREADS_LISTED);
    AUTO(map64_deinit) struct map64 numbers = {0};
    AUTO(buf_deinit) struct buf names = {0};
    vec_extend(&encoder->thread_rank, timeline->thread_weights.count);
    put_number(encoder->out, listed);
    for (uint32_t i = 0; i < order.count; i++) {
        encoder->thread_rank.items[order.items[i].id] = (uint32_t)min_u64(i, listed);
        if (i >= listed)
            continue;
        struct timed_thread thread = order.items[i].thread;
        size_t known = numbers.count;
        uint32_t name = map64_number(&numbers, thread.comm);
        if (name == known)
            add_line(&names, thread.comm == NO_ID
                                 ? "[unknown]"
                                 : intern_text(&encoder->session->machine.names, thread.comm));
        const uint64_t fields[] = {thread.event, name, (uint32_t)thread.pid,
                                   (uint32_t)thread.tid - (uint32_t)thread.pid};
        put_numbers(encoder->out, fields, ARRAY_SIZE(fields));
        put_weight(encoder, timeline->thread_weights.items[order.items[i].id]);
    }
    json_object_set_new(encoder->root, "threadNames", json_string(buf_string(&names)));
    set(encoder, "threadsLeftOut", order.count - listed);
    vec_deinit(&order);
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

static void add_cells(const struct encoder *encoder)
{
    AUTO(keyed_vec_deinit) keyed_vec order = {0};
    const struct timed_cell *cells = encoder->timeline->cells.items;
    for (size_t i = 0; i < encoder->timeline->cells.count; i++)
        if (encoder->has_sums.items[cells[i].event])
            vec_push(&order, (struct keyed){(uint64_t)cells[i].event * encoder->rows.count *
                                                    encoder->columns +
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

struct listed_sample {
    uint64_t time, period; /* the first in ticks, or for an interval in nanoseconds */
    uint32_t row, thread, node;
};

typedef VEC(struct listed_sample) listed_sample_vec;

static int compare_samples(const void *a, const void *b)
{
    const struct listed_sample *left = a, *right = b;
    int order = compare_u64(left->period, right->period);
    order = order ? order : compare_u64(left->row, right->row);
    order = order ? order : compare_u64(left->thread, right->thread);
    return order ? order : compare_u64(left->node, right->node);
}

/* Who scanned what must not show, so samples of one time are sorted too. */
static void put_samples(const struct encoder *encoder, listed_sample_vec *samples)
{
    vec_sort_by_key(samples);
    for (size_t first = 0, end = 0; first < samples->count; first = end) {
        while (end < samples->count && samples->items[end].time == samples->items[first].time)
            end++;
        if (end - first > 1)
            qsort(samples->items + first, end - first, sizeof(*samples->items), compare_samples);
    }
    put_number(encoder->out, samples->count);
    struct listed_sample previous = {0};
    VEC_EACH (sample, samples) {
        const uint64_t fields[] = {sample->time - previous.time, sample->row, sample->thread,
                                   sample->node,
                                   sample->period == previous.period ? 0 : sample->period + 1};
        put_numbers(encoder->out, fields, ARRAY_SIZE(fields));
        previous = *sample;
    }
}

static void add_samples(const struct encoder *encoder)
{
    AUTO_FREE listed_sample_vec *by_event = must_calloc(encoder->totals.count, sizeof(*by_event));
    VEC_EACH (sample, &encoder->timeline->kept) {
        uint32_t stack = encoder->folding.list.places.items[sample->part].items[sample->stack],
                 event = event_of(encoder, sample);
        if (stack != NO_ID)
            vec_push(
                &by_event[event],
                (struct listed_sample){(sample->time_ns - start_of(encoder)) >>
                                           (is_interval(encoder, event) ? 0 : encoder->tick_shift),
                                       sample->period, encoder->row_of_cpu.items[sample->cpu + 1],
                                       encoder->thread_rank.items[sample->thread],
                                       encoder->tree.node_of_stack.items[stack]});
    }
    for (size_t event = 0; event < encoder->totals.count; event++) {
        put_samples(encoder, &by_event[event]);
        vec_deinit(&by_event[event]);
    }
}

/* As run gives it. A critical path is its own split, and joined segments do not tell it. */
static void add_elapsed(const struct encoder *encoder)
{
    const struct tracks *tracks = encoder->request->tracks;
    AUTO(elapsed_deinit) struct elapsed elapsed = {0};
    if (!tracks->numbers[true].count && !tracks->shift)
        tracks_split_elapsed(tracks, &encoder->session->machine, &elapsed);
    json_t *split = json_array();
    for (size_t use = 0; use < TIME_USES && elapsed_total_ns(&elapsed); use++)
        json_array_append_new(split, json_real((double)elapsed.split_ns[use]));
    json_object_set_new(encoder->root, "elapsed", split);
}

static void add_tracks(const struct encoder *encoder)
{
    const struct tracks *tracks = encoder->request->tracks;
    AUTO(buf_deinit) struct buf names = {0}, texts = {0};
    put_number(encoder->out, tracks->all.count);
    VEC_EACH (track, &tracks->all) {
        const uint64_t fields[] = {(uint32_t)track->pid, (uint32_t)track->tid, track->is_path,
                                   track->segments.count};
        put_numbers(encoder->out, fields, ARRAY_SIZE(fields));
        add_line(&names, track->comm);
    }
    put_number(encoder->out, tracks->segment_count);
    VEC_EACH (track, &tracks->all) {
        uint64_t previous_ns = start_of(encoder);
        VEC_EACH (segment, &track->segments) {
            uint64_t absent_ns = segment->until_ns - segment->from_ns;
            for (size_t state = 0; state < TIME_USES; state++)
                absent_ns -= segment->state_ns[state];
            const uint64_t fields[] = {segment->from_ns - previous_ns,
                                       absent_ns,
                                       segment->wake_ups,
                                       segment->syscall,
                                       segment->waker,
                                       (uint32_t)segment->waker_tid};
            put_numbers(encoder->out, fields, ARRAY_SIZE(fields));
            put_numbers(encoder->out, segment->state_ns, TIME_USES);
            previous_ns = segment->until_ns;
        }
    }
    for (uint32_t id = 0; id < intern_count(&tracks->texts); id++)
        add_line(&texts, intern_text(&tracks->texts, id));
    json_object_set_new(encoder->root, "trackNames", json_string(buf_string(&names)));
    json_object_set_new(encoder->root, "trackTexts", json_string(buf_string(&texts)));
    json_object_set_new(encoder->root, "hasWakeUps",
                        json_boolean(!encoder->session->recording.features.has_off_cpu));
    set(encoder, "trackBinNs", tracks->shift ? UINT64_C(1) << tracks->shift : 0);
    set(encoder, "tracksLeftOut", tracks->left_out.count);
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
    const struct timeline *timeline = encoder->timeline;
    const bool *is_compared = encoder->request->is_compared;
    vec_extend(&encoder->totals, profile->events.count);
    VEC_EACH (stack, &encoder->folding.list.stacks)
        weight_add(&encoder->totals.items[stack->keys[0]], stack->weight);
    AUTO_FREE uint64_t *scanned = must_calloc(profile->events.count, sizeof(*scanned));
    VEC_EACH (cell, &timeline->cells)
        scanned[cell->event] += cell->weight.samples;
    json_t *events = json_array();
    for (uint32_t i = 0; i < profile->events.count; i++) {
        const struct event *event = &profile->events.items[i];
        const struct weight *total = &encoder->totals.items[i];
        uint32_t level = i < timeline->thinning.count ? timeline->thinning.items[i].level : 0;
        /* The timeline's sums were made before any function had a name, or could be filtered. */
        bool is_all = scanned[i] == total->samples;
        vec_push(&encoder->has_sums, level && is_all && !event_is_interval(event));
        AUTO_FREE char *name = text_inert(event->name);
        json_array_append_new(
            events,
            json_pack("{ss sf sf sf sb sb sb sb sb sb}", "name", name, "samples",
                      (double)total->samples, "period", (double)total->period, "threshold",
                      level ? ldexp(1, (int)level) : 0, "isTime", event_counts_time(event),
                      "isInterval", event_is_interval(event), "isExhaustive",
                      event_is_exhaustive(event), "hasThreadSums", is_all, "hasSums",
                      encoder->has_sums.items[i], "isCompared", is_compared && is_compared[i]));
        if (!encoder->usual_period && total->samples)
            encoder->usual_period = total->period / total->samples;
    }
    json_object_set_new(encoder->root, "events", events);
    json_object_set_new(encoder->root, "old",
                        json_name(is_compared ? profile->inputs.items[1].name : NULL));
    json_object_set_new(encoder->root, "normalizes", json_boolean(encoder->request->normalizes));
    set(encoder, "usualPeriod", encoder->usual_period);
}

json_t *page_data_build(const struct page_request *request, struct buf *tables)
{
    const struct profile *profile = request->profile;
    struct encoder encoder = {.request = request,
                              .session = request->session,
                              .profile = profile,
                              .timeline = &profile->timeline,
                              .out = tables,
                              .root = json_object()};
    struct folding_options options = {.is_tracked = true,
                                      .old_input = request->is_compared != NULL};
    error_free(folding_parse_roots(&options.roots, "comm"));
    folding_build(&encoder.folding, profile, &options);
    page_tree_build(&encoder.tree, &encoder.folding, profile->tally.events.items);
    add_events(&encoder);
    add_rows(&encoder);
    add_columns(&encoder);
    add_tree(&encoder);
    add_threads(&encoder);
    add_cells(&encoder);
    add_samples(&encoder);
    add_tracks(&encoder);
    add_elapsed(&encoder);
    add_losses(&encoder);
    folding_deinit(&encoder.folding);
    page_tree_deinit(&encoder.tree);
    vec_deinit(&encoder.totals);
    vec_deinit(&encoder.has_sums);
    vec_deinit(&encoder.rows);
    vec_deinit(&encoder.row_of_cpu);
    vec_deinit(&encoder.thread_rank);
    return encoder.root;
}
