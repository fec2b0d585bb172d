#include "analyzer/profile/latency.h"

#include "common/sort.h"

static struct error *explain_absence(const struct session *session)
{
    if (session->filter.events.count)
        return error_new(
            "%s has no durations; name an interval event, such as off-cpu or syscall, which "
            "record makes with --off-cpu, --sched, --syscalls, --locks or --block-io",
            session->filter.events.items[0]);
    return error_new("the recording has no intervals; record with --off-cpu, --sched, --syscalls, "
                     "--locks, --block-io or -e call:BINARY:FUNCTION");
}

struct error *latency_prepare(struct latency *latency, const struct session *session,
                              const struct latency_options *options)
{
    static const char *const columns[] = {"count",   "errors",      "total_ns",  "max_ns",
                                          "time_ns", "duration_ns", "histogram", "stack"};
    const struct event_list *events = &session->recording.events;
    *latency = (struct latency){
        .keying = {.time_quantum_ns = options->keying.time_quantum_ns,
                   .speller = options->keying.speller,
                   .measures_durations = true,
                   .slowest_count = options->keying.slowest_count},
        .details = session->options->inlined == CHOICE_YES ? DETAIL_CALLERS : DETAIL_NO_INLINED};
    vec_extend(&latency->orders.of_event, events->count);
    for (uint32_t event = 0; event < events->count; event++) {
        struct sort_order *order = &latency->orders.of_event.items[event];
        if (!event_is_interval(&events->items[event]) ||
            !filter_passes_event(&session->filter, event))
            continue;
        *order = options->order;
        for (size_t i = 0; i < ARRAY_SIZE(columns); i++)
            sort_order_reserve(order, columns[i]);
        if (!order->count)
            sort_order_add_for_interval(order, session, event);
        AUTO(string_vec_deinit) string_vec fields = {0};
        list_event_fields(&session->recording, event, &fields);
        vec_push(
            &latency->tables,
            (struct latency_table){.event = event,
                                   .order = order,
                                   .has_errno = fields.count && filter_admits(&fields, "errno")});
    }
    event_orders_join(&latency->orders, &latency->keying);
    if (sort_order_details(&latency->orders.all) & DETAIL_LINES)
        latency->details &= ~(uint32_t)DETAIL_NO_INLINED;
    return latency->tables.count ? NULL : explain_absence(session);
}

static uint32_t value_of_stack(const struct profile *profile, const struct sort_key *key,
                               const uint32_t *words)
{
    const struct naming *naming = &profile->naming;
    if (key->source == KEY_OF_CONTEXT)
        return sort_key_value(profile, key, &profile->contexts.items[words[STACK_CONTEXT]]);
    uint32_t frame = words[key->source == KEY_OF_DATA ? STACK_DATA : STACK_LEAF];
    return sort_key_value(profile, key,
                          key->detail & DETAIL_LINES
                              ? &naming->functions.items[nth_function_of_frame(naming, frame, 0)]
                              : function_of_frame(naming, frame));
}

static const uint32_t *words_of(const struct profile *profile, const struct slow_interval *interval)
{
    return intern_key(&profile->parts.items[interval->part].table, interval->stack);
}

uint32_t latency_interval_value(const struct latency *latency, const struct latency_table *table,
                                const struct slow_interval *interval, size_t nth)
{
    return value_of_stack(latency->profile, &table->order->keys[nth],
                          words_of(latency->profile, interval));
}

/* The row of a stack, or NO_ID if it is not of this table. */
static uint32_t find_row(struct latency_table *table, const struct profile *profile,
                         const uint32_t *words)
{
    if (context_of(profile, words[STACK_CONTEXT]).event != table->event ||
        !profile_passes(profile, words))
        return NO_ID;
    uint32_t values[MAX_SORT_KEYS] = {0};
    for (size_t i = 0; i < table->order->count; i++)
        values[i] = value_of_stack(profile, &table->order->keys[i], words);
    uint32_t number = intern_add(&table->values, values, table->order->count);
    if (number == table->rows.count)
        vec_push(&table->rows, (struct latency_row){.number = number});
    return number;
}

/* `buckets` gets counts, under a row above BUCKET_NUMBER_BITS and a bucket. */
static void add_part(struct latency_table *table, const struct profile *profile, size_t part,
                     keyed_vec *buckets)
{
    const struct durations *durations = &profile->durations.items[part];
    AUTO_FREE uint32_t *row_of = must_calloc(durations->of_stack.count, sizeof(uint32_t));
    for (uint32_t stack = 0; stack < durations->of_stack.count; stack++) {
        row_of[stack] =
            find_row(table, profile, intern_key(&profile->parts.items[part].table, stack));
        if (row_of[stack] == NO_ID)
            continue;
        spread_add(&table->rows.items[row_of[stack]].spread, &durations->of_stack.items[stack]);
        spread_add(&table->all, &durations->of_stack.items[stack]);
    }
    for (size_t i = 0; durations->buckets.slots && i <= durations->buckets.mask; i++) {
        const struct map64_slot *slot = &durations->buckets.slots[i];
        uint64_t row = slot->value_plus_one ? row_of[slot->key >> BUCKET_NUMBER_BITS] : NO_ID;
        if (row != NO_ID)
            vec_push(buckets, (struct keyed){row << BUCKET_NUMBER_BITS |
                                                 slot->key % (1 << BUCKET_NUMBER_BITS),
                                             durations->counts.items[slot->value_plus_one - 1]});
    }
}

struct sorting {
    const struct profile *profile;
    const struct latency_table *table;
};

static int compare_by_key(const struct sorting *sorting, const void *a, const void *b, size_t nth)
{
    const struct latency_table *table = sorting->table;
    return sort_key_compare(sorting->profile, &table->order->keys[nth],
                            latency_row_value(table, a, nth), latency_row_value(table, b, nth));
}

static int compare_rows(const void *a, const void *b, void *argument)
{
    const struct sorting *sorting = argument;
    const struct latency_row *left = a, *right = b;
    const struct sort_order *keys = sorting->table->order;
    int order = keys->keys[0].part == PART_TIME ? compare_by_key(sorting, a, b, 0) : 0;
    order = order ? order : compare_u64(right->spread.total_ns, left->spread.total_ns);
    for (size_t i = 0; !order && i < keys->count; i++)
        order = compare_by_key(sorting, a, b, i);
    return order;
}

static void fill_table(struct latency_table *table, const struct profile *profile,
                       size_t slowest_count)
{
    keyed_vec buckets = {0}, scratch = {0};
    for (size_t part = 0; part < profile->durations.count; part++)
        add_part(table, profile, part, &buckets);
    sort_keyed(&buckets, &scratch);
    VEC_EACH (each, &buckets) {
        struct latency_row *row = &table->rows.items[each->key >> BUCKET_NUMBER_BITS];
        if (each == buckets.items || each->key != each[-1].key)
            vec_push(&row->buckets,
                     (struct bucket_count){(uint32_t)(each->key % (1 << BUCKET_NUMBER_BITS)), 0});
        vec_last(&row->buckets)->count += each->value;
    }
    vec_deinit(&buckets);
    vec_deinit(&scratch);
    if (table->rows.count)
        qsort_r(table->rows.items, table->rows.count, sizeof(*table->rows.items), compare_rows,
                &(struct sorting){profile, table});
    VEC_EACH (interval, &profile->slowest)
        if (interval->event == table->event && table->slowest.count < slowest_count &&
            profile_passes(profile, words_of(profile, interval)))
            vec_push(&table->slowest, interval);
}

void latency_build(struct latency *latency, const struct profile *profile)
{
    latency->profile = profile;
    VEC_EACH (table, &latency->tables)
        fill_table(table, profile, latency->keying.slowest_count);
}

void latency_deinit(struct latency *latency)
{
    VEC_EACH (table, &latency->tables) {
        VEC_EACH (row, &table->rows)
            vec_deinit(&row->buckets);
        vec_deinit(&table->rows);
        vec_deinit(&table->slowest);
        intern_deinit(&table->values);
    }
    vec_deinit(&latency->tables);
    event_orders_deinit(&latency->orders);
}

uint64_t latency_percentile_ns(const struct latency_row *row, uint32_t percent)
{
    const struct spread *spread = &row->spread;
    uint64_t rank = (spread->count * percent + 99) / 100, seen = 0;
    if (rank <= 1)
        return spread->min_ns;
    VEC_EACH (bucket, &row->buckets) {
        seen += bucket->count;
        if (seen >= rank && rank < spread->count)
            return min_u64(max_u64(bucket_middle_ns(bucket->bucket), spread->min_ns),
                           spread->max_ns);
    }
    return spread->max_ns;
}

struct histogram latency_histogram(const struct latency_row *row)
{
    struct histogram histogram = {0};
    VEC_EACH (bucket, &row->buckets) {
        uint64_t floor_ns = bucket_floor_ns(bucket->bucket);
        size_t bin = floor_ns ? 64 - __builtin_clzll(floor_ns) : 0;
        histogram.counts[bin] += bucket->count;
        histogram.first = histogram.end ? histogram.first : bin;
        histogram.end = bin + 1;
    }
    return histogram;
}
