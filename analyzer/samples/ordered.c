#include "analyzer/samples/ordered.h"

#include "common/parallel.h"

#define USUAL_WINDOW_BYTES (256 * KIB)
/* For the windows that are in hand at once. On a host of a thousand CPUs, each has megabytes. */
#define ALL_WINDOWS_BYTES (64 * MIB)

/* A point in the merged order. The slice's number breaks ties, so equal times can be cut too. */
struct point {
    uint64_t time_ns;
    uint32_t slice;
};

struct planned_window {
    struct point begin;
    size_t first_member, member_count;
    uint64_t size_bytes;
};

struct ordered_cursor {
    struct ordered_request request;
    const struct slice *slices;
    VEC(struct planned_window) plan;
    u32_vec members;              /* each window's slices */
    VEC(struct window *) windows; /* by worker */

    const struct ordered_consumer *consumer;
    size_t first; /* window of the current ordered_read() */
    pthread_mutex_t lock;
    pthread_cond_t turn_changed;
    size_t turn; /* the window that may be delivered */
    bool has_failed;
};

static bool is_before(struct point a, struct point b)
{
    return a.time_ns < b.time_ns || (a.time_ns == b.time_ns && a.slice < b.slice);
}

/*
 * A slice that straddles a boundary is read again by the next window. Each window takes in at
 * least twice what it inherits, so whatever the disorder, the total stays under 1.5 readings.
 */
static void plan_windows(struct ordered_cursor *cursor, size_t window_bytes)
{
    AUTO(keyed_vec_deinit) keyed_vec by_start = {0}, scratch = {0};
    const struct ordered_request *request = &cursor->request;
    for (size_t i = 0; i < request->slices->count; i++)
        if (request->side_types ||
            request->recording->streams.items[cursor->slices[i].stream].kind == STREAM_SAMPLES)
            vec_push(&by_start, (struct keyed){cursor->slices[i].first_ns, i});
    sort_keyed(&by_start, &scratch);
    struct planned_window previous = {0};
    for (size_t next = 0; next < by_start.count;) {
        struct planned_window window = {
            {by_start.items[next].key, (uint32_t)by_start.items[next].value},
            .first_member = cursor->members.count};
        uint64_t inherited_bytes = 0, new_bytes = 0;
        for (size_t i = 0; i < previous.member_count; i++) {
            uint32_t slice = cursor->members.items[previous.first_member + i];
            if (!is_before((struct point){cursor->slices[slice].last_ns, slice}, window.begin)) {
                vec_push(&cursor->members, slice);
                inherited_bytes += cursor->slices[slice].size_bytes;
            }
        }
        for (; next < by_start.count && new_bytes < max_u64(window_bytes, 2 * inherited_bytes);
             next++) {
            vec_push(&cursor->members, (uint32_t)by_start.items[next].value);
            new_bytes += cursor->slices[by_start.items[next].value].size_bytes;
        }
        window.member_count = cursor->members.count - window.first_member;
        window.size_bytes = inherited_bytes + new_bytes;
        vec_push(&cursor->plan, window);
        previous = window;
    }
}

/* False if the record is not wanted, or makes no sense. */
static bool time_of(const struct ordered_request *request, const struct stream *stream,
                    struct record record, uint64_t *time_ns)
{
    const struct recording *recording = request->recording;
    if (LIKELY(record.type == PERF_RECORD_SAMPLE)) {
        uint32_t event = recording_event_in(recording, stream, record);
        if (event == NO_ID || record.size < recording->layouts[event].fixed_bytes ||
            (request->wants_event && !request->wants_event[event]))
            return false;
        const struct record_layout *layout = &recording->layouts[event];
        *time_ns = layout->at_time ? load_u64(record.bytes + layout->at_time, layout->swapped) : 0;
        return true;
    }
    struct side_record side;
    bool is_malformed;
    if (record.type >= 64 || !(request->side_types & RECORD_TYPE_BIT(record.type)) ||
        !recording_decode_side(recording, stream, record, &side, &is_malformed))
        return false;
    *time_ns = side.origin.time_ns;
    return true;
}

/* Notes the window's own records in a slice that has been read to `at`. */
static struct error *pick_records(const struct ordered_cursor *cursor, size_t index,
                                  uint32_t slice_number, size_t at, struct window *window)
{
    const struct slice *slice = &cursor->slices[slice_number];
    const struct stream *stream = &cursor->request.recording->streams.items[slice->stream];
    const struct point begin = cursor->plan.items[index].begin;
    const struct point end = index + 1 < cursor->plan.count
                                 ? cursor->plan.items[index + 1].begin
                                 : (struct point){UINT64_MAX, UINT32_MAX};
    for (size_t limit = at + slice->size_bytes; at < limit;) {
        struct record record = {0};
        if (limit - at >= RECORD_HEADER_BYTES)
            record = record_at((const uint8_t *)window->bytes.data + at, stream->swapped);
        if (record.size < RECORD_HEADER_BYTES || record.size > limit - at)
            return error_new("%s changed while it was being read; try again", stream->label);
        struct point point = {.slice = slice_number};
        if (time_of(&cursor->request, stream, record, &point.time_ns) && !is_before(point, begin) &&
            is_before(point, end))
            vec_push(
                &window->order,
                (struct keyed){point.time_ns, (uint64_t)slice->stream << WINDOW_OFFSET_BITS | at});
        at += record.size;
    }
    return NULL;
}

static int compare_u32(const void *a, const void *b)
{
    return compare_u64(*(const uint32_t *)a, *(const uint32_t *)b);
}

static struct error *read_window(const struct ordered_cursor *cursor, size_t index,
                                 struct window *window)
{
    const struct planned_window *planned = &cursor->plan.items[index];
    uint32_t *members = cursor->members.items + planned->first_member;
    qsort(members, planned->member_count, sizeof(*members), compare_u32);
    window->bytes.size = window->order.count = 0;
    for (size_t first = 0, end; first < planned->member_count; first = end) {
        /* Neighbours are read with one call. */
        const struct slice *start = &cursor->slices[members[first]];
        size_t size = 0, at = window->bytes.size;
        for (end = first;
             end < planned->member_count && cursor->slices[members[end]].stream == start->stream &&
             cursor->slices[members[end]].offset == start->offset + size;
             end++)
            size += cursor->slices[members[end]].size_bytes;
        TRY(blob_read(&cursor->request.recording->streams.items[start->stream].blob, start->offset,
                      size, buf_room(&window->bytes, size)));
        window->bytes.size += size;
        for (size_t i = first; i < end; at += cursor->slices[members[i++]].size_bytes)
            TRY(pick_records(cursor, index, members[i], at, window));
    }
    sort_keyed(&window->order, &window->scratch);
    return NULL;
}

bool window_decode_side(struct window *window, struct entry *entry)
{
    bool is_malformed;
    entry->event = NO_ID;
    if (!recording_decode_side(window->request->recording, entry->stream, entry->record,
                               &entry->side, &is_malformed))
        return false;
    entry->task = window->resolver ? resolve_task(window->resolver, &entry->side.origin) : NULL;
    return true;
}

bool window_filter_frames(struct window *window, struct entry *entry)
{
    const struct frame_filter *marks = window->request->frame_filter;
    size_t depth = resolve_stack(window->resolver, entry->task, &entry->sample, window->frames);
    bool passes = frame_filter_passes(marks, window->frames, depth);
    window->depth =
        passes ? frame_filter_hide(marks, window->frames, window->resolver->addresses, depth) : 1;
    entry->leaf = window->frames[0] = passes ? window->frames[0] : marks->refused_frame;
    return passes || window->request->keeps_refused;
}

static struct window *window_create(const struct ordered_request *request, size_t worker)
{
    struct window *window = must_calloc(1, sizeof(*window));
    window->worker = worker;
    window->request = request;
    if (request->setup) {
        window->resolver = resolver_create(request->setup);
        window->resolver->known_frames = request->frames;
    }
    return window;
}

static void window_destroy(struct window *window)
{
    if (!window)
        return;
    resolver_destroy(window->resolver);
    buf_deinit(&window->output);
    buf_deinit(&window->bytes);
    vec_deinit(&window->order);
    vec_deinit(&window->scratch);
    free(window);
}

/* False once another window has failed. */
static bool await_turn(struct ordered_cursor *cursor, size_t index)
{
    pthread_mutex_lock(&cursor->lock);
    while (cursor->turn != index && !cursor->has_failed)
        pthread_cond_wait(&cursor->turn_changed, &cursor->lock);
    bool may_deliver = !cursor->has_failed;
    pthread_mutex_unlock(&cursor->lock);
    return may_deliver;
}

static struct error *consume_window(struct ordered_cursor *cursor, size_t index,
                                    struct window *window)
{
    const struct ordered_consumer *consumer = cursor->consumer;
    TRY(read_window(cursor, index, window));
    window->next = 0;
    do {
        window->output.size = 0;
        if (consumer->prepare)
            consumer->prepare(consumer->context, window);
        if (!await_turn(cursor, index))
            break;
        if (consumer->deliver)
            TRY(consumer->deliver(consumer->context, window));
    } while (window->next < window->order.count);
    return NULL;
}

static struct error *run_window(void *argument, size_t job, size_t worker)
{
    struct ordered_cursor *cursor = argument;
    struct window **window = &cursor->windows.items[worker];
    if (!*window)
        *window = window_create(&cursor->request, worker);
    struct error *error = consume_window(cursor, cursor->first + job, *window);
    pthread_mutex_lock(&cursor->lock);
    cursor->turn = cursor->first + job + 1;
    cursor->has_failed |= error != NULL;
    pthread_cond_broadcast(&cursor->turn_changed);
    pthread_mutex_unlock(&cursor->lock);
    return error;
}

static size_t count_workers(const struct ordered_cursor *cursor)
{
    uint64_t sum_bytes = 0, threads = max_u64(cursor->request.recording->environment.threads, 1);
    VEC_EACH (window, &cursor->plan)
        sum_bytes += window->size_bytes;
    uint64_t records_bytes = sum_bytes / max_u64(cursor->plan.count, 1);
    /* Their order takes about as much as the records, and their text some times that. */
    uint64_t each_bytes = sizeof(struct resolver) + 2 * records_bytes +
                          min_u64(5 * records_bytes, MAX_WINDOW_OUTPUT_BYTES);
    return min_u64(threads, max_u64(2, ALL_WINDOWS_BYTES / each_bytes));
}

struct ordered_cursor *ordered_open(const struct ordered_request *request)
{
    struct ordered_cursor *cursor = must_malloc(sizeof(*cursor));
    *cursor = (struct ordered_cursor){.request = *request,
                                      .slices = request->slices->items,
                                      .lock = PTHREAD_MUTEX_INITIALIZER,
                                      .turn_changed = PTHREAD_COND_INITIALIZER};
    plan_windows(cursor, request->window_bytes ? request->window_bytes : USUAL_WINDOW_BYTES);
    vec_extend(&cursor->windows, count_workers(cursor));
    return cursor;
}

struct error *ordered_read(struct ordered_cursor *cursor, const struct ordered_consumer *consumer,
                           size_t most_windows)
{
    if (cursor->has_failed)
        return error_new("an earlier read failed; begin again");
    cursor->consumer = consumer;
    cursor->first = cursor->turn;
    struct environment environment = cursor->request.recording->environment;
    environment.threads = cursor->windows.count;
    return parallel_work(&environment, NULL,
                         min_u64(most_windows, cursor->plan.count - cursor->first), run_window,
                         cursor);
}

size_t ordered_windows_in(const struct ordered_cursor *cursor, uint64_t size_bytes)
{
    size_t end = cursor->turn;
    for (uint64_t sum = 0; end < cursor->plan.count && sum < size_bytes; end++)
        sum += cursor->plan.items[end].size_bytes;
    return max_u64(end - cursor->turn, cursor->windows.count);
}

bool ordered_is_done(const struct ordered_cursor *cursor)
{
    return cursor->turn == cursor->plan.count && !cursor->has_failed;
}

void ordered_close(struct ordered_cursor *cursor)
{
    if (!cursor)
        return;
    VEC_EACH (window, &cursor->windows)
        window_destroy(*window);
    vec_deinit(&cursor->windows);
    vec_deinit(&cursor->plan);
    vec_deinit(&cursor->members);
    free(cursor);
}

struct error *ordered_read_all(const struct ordered_request *request,
                               const struct ordered_consumer *consumer)
{
    struct ordered_cursor *cursor = ordered_open(request);
    struct error *error = ordered_read(cursor, consumer, SIZE_MAX);
    ordered_close(cursor);
    return error;
}
