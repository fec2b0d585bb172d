#include "analyzer/samples/ordered.h"

#include "common/parallel.h"
#include "common/sort.h"

#define WINDOW_BYTES (256 * KIB)
/* A job whose output reaches this waits for its turn to write before it goes on. */
#define MAX_PENDING_BYTES (8 * MIB)

/* A point in the merged order. The slice's number breaks ties, so equal times can be cut too. */
struct point {
    uint64_t time_ns;
    uint32_t slice;
};

struct window {
    struct point begin;
    size_t first_member, member_count;
};

struct worker {
    struct buf bytes, output;
    keyed_vec order, scratch; /* time, then the stream's number and the offset in `bytes` */
    char padding[64];         /* keeps the next worker off our cache lines */
};

struct merge {
    const struct recording *recording;
    const struct slice *slices;
    const struct merge_consumer *consumer;
    VEC(struct window) windows;
    u32_vec members; /* each window's slices */
    struct worker *workers;

    pthread_mutex_t lock;
    pthread_cond_t turn_changed;
    size_t turn; /* the window that may write */
    bool has_failed;
};

enum { OFFSET_BITS = 44 };

static bool is_before(struct point a, struct point b)
{
    return a.time_ns < b.time_ns || (a.time_ns == b.time_ns && a.slice < b.slice);
}

/*
 * A slice that straddles a boundary is read again by the next window. Each window takes in at
 * least twice what it inherits, so whatever the disorder, the total stays under 1.5 readings.
 */
static void plan_windows(struct merge *merge, size_t slice_count)
{
    AUTO(keyed_vec_deinit) keyed_vec by_start = {0}, scratch = {0};
    for (size_t i = 0; i < slice_count; i++)
        vec_push(&by_start, (struct keyed){merge->slices[i].first_ns, i});
    sort_keyed(&by_start, &scratch);
    struct window previous = {0};
    for (size_t next = 0; next < slice_count;) {
        struct window window = {{by_start.items[next].key, (uint32_t)by_start.items[next].value},
                                merge->members.count,
                                0};
        uint64_t inherited_bytes = 0, new_bytes = 0;
        for (size_t i = 0; i < previous.member_count; i++) {
            uint32_t slice = merge->members.items[previous.first_member + i];
            if (!is_before((struct point){merge->slices[slice].last_ns, slice}, window.begin)) {
                vec_push(&merge->members, slice);
                inherited_bytes += merge->slices[slice].size_bytes;
            }
        }
        for (; next < slice_count && new_bytes < max_u64(WINDOW_BYTES, 2 * inherited_bytes);
             next++) {
            vec_push(&merge->members, (uint32_t)by_start.items[next].value);
            new_bytes += merge->slices[by_start.items[next].value].size_bytes;
        }
        window.member_count = merge->members.count - window.first_member;
        vec_push(&merge->windows, window);
        previous = window;
    }
}

static bool time_of(const struct recording *recording, const struct stream *stream,
                    struct record record, uint64_t *time_ns)
{
    if (LIKELY(record.type == PERF_RECORD_SAMPLE)) {
        uint32_t event = recording_event_of(recording, record);
        if (event == NO_ID || record.size < recording->layouts[event].fixed_bytes)
            return false;
        const struct record_layout *layout = &recording->layouts[event];
        *time_ns = layout->at_time ? load_u64(record.bytes + layout->at_time, layout->swapped) : 0;
        return true;
    }
    struct side_record side;
    bool is_malformed;
    if (!recording_decode_side(recording, stream, record, &side, &is_malformed))
        return false;
    *time_ns = side.origin.time_ns;
    return true;
}

/* Notes the window's own records in a slice that has been read to `at`. */
static struct error *pick_records(const struct merge *merge, size_t index, uint32_t slice_number,
                                  size_t at, struct worker *worker)
{
    const struct slice *slice = &merge->slices[slice_number];
    const struct stream *stream = &merge->recording->streams.items[slice->stream];
    const struct point begin = merge->windows.items[index].begin;
    const struct point end = index + 1 < merge->windows.count
                                 ? merge->windows.items[index + 1].begin
                                 : (struct point){UINT64_MAX, UINT32_MAX};
    for (size_t limit = at + slice->size_bytes; at < limit;) {
        struct record record = {0};
        if (limit - at >= RECORD_HEADER_BYTES)
            record = record_at((const uint8_t *)worker->bytes.data + at, stream->swapped);
        if (record.size < RECORD_HEADER_BYTES || record.size > limit - at)
            return error_new("%s changed while it was being read; try again", stream->label);
        struct point point = {.slice = slice_number};
        if (time_of(merge->recording, stream, record, &point.time_ns) && !is_before(point, begin) &&
            is_before(point, end))
            vec_push(&worker->order,
                     (struct keyed){point.time_ns, (uint64_t)slice->stream << OFFSET_BITS | at});
        at += record.size;
    }
    return NULL;
}

static int compare_u32(const void *a, const void *b)
{
    return compare_u64(*(const uint32_t *)a, *(const uint32_t *)b);
}

static struct error *read_window(const struct merge *merge, size_t index, struct worker *worker)
{
    const struct window *window = &merge->windows.items[index];
    uint32_t *members = merge->members.items + window->first_member;
    qsort(members, window->member_count, sizeof(*members), compare_u32);
    worker->bytes.size = worker->order.count = 0;
    for (size_t first = 0, end; first < window->member_count; first = end) {
        /* Neighbours are read with one call. */
        const struct slice *start = &merge->slices[members[first]];
        size_t size = 0, at = worker->bytes.size;
        for (end = first;
             end < window->member_count && merge->slices[members[end]].stream == start->stream &&
             merge->slices[members[end]].offset == start->offset + size;
             end++)
            size += merge->slices[members[end]].size_bytes;
        TRY(blob_read(&merge->recording->streams.items[start->stream].blob, start->offset, size,
                      buf_room(&worker->bytes, size)));
        worker->bytes.size += size;
        for (size_t i = first; i < end; at += merge->slices[members[i++]].size_bytes)
            TRY(pick_records(merge, index, members[i], at, worker));
    }
    sort_keyed(&worker->order, &worker->scratch);
    return NULL;
}

/* Once another job has failed, output is dropped. */
static struct error *write_in_turn(struct merge *merge, size_t index, struct buf *output)
{
    pthread_mutex_lock(&merge->lock);
    while (merge->turn != index && !merge->has_failed)
        pthread_cond_wait(&merge->turn_changed, &merge->lock);
    bool may_write = !merge->has_failed;
    pthread_mutex_unlock(&merge->lock);
    struct error *error =
        may_write ? merge->consumer->write(merge->consumer->context, output) : NULL;
    output->size = 0;
    return error;
}

static struct error *emit_window(struct merge *merge, size_t index, size_t worker_index)
{
    struct worker *worker = &merge->workers[worker_index];
    TRY(read_window(merge, index, worker));
    VEC_EACH (entry, &worker->order) {
        const struct stream *stream = &merge->recording->streams.items[entry->value >> OFFSET_BITS];
        const uint8_t *bytes = (const uint8_t *)worker->bytes.data +
                               (entry->value & ((UINT64_C(1) << OFFSET_BITS) - 1));
        merge->consumer->format(merge->consumer->context, worker_index, stream,
                                record_at(bytes, stream->swapped), &worker->output);
        if (worker->output.size >= MAX_PENDING_BYTES)
            TRY(write_in_turn(merge, index, &worker->output));
    }
    return write_in_turn(merge, index, &worker->output);
}

static struct error *run_window(void *argument, size_t index, size_t worker_index)
{
    struct merge *merge = argument;
    struct error *error = emit_window(merge, index, worker_index);
    pthread_mutex_lock(&merge->lock);
    merge->turn = index + 1;
    merge->has_failed |= error != NULL;
    pthread_cond_broadcast(&merge->turn_changed);
    pthread_mutex_unlock(&merge->lock);
    return error;
}

struct error *merge_run(const struct recording *recording, const struct profile *profile,
                        const struct merge_consumer *consumer, size_t threads)
{
    struct merge merge = {.recording = recording,
                          .slices = profile->slices.items,
                          .consumer = consumer,
                          .workers = must_calloc(threads, sizeof(struct worker)),
                          .lock = PTHREAD_MUTEX_INITIALIZER,
                          .turn_changed = PTHREAD_COND_INITIALIZER};
    plan_windows(&merge, profile->slices.count);
    struct error *error = parallel_run(threads, merge.windows.count, run_window, &merge);
    for (size_t i = 0; i < threads; i++) {
        buf_deinit(&merge.workers[i].bytes);
        buf_deinit(&merge.workers[i].output);
        vec_deinit(&merge.workers[i].order);
        vec_deinit(&merge.workers[i].scratch);
    }
    free(merge.workers);
    vec_deinit(&merge.windows);
    vec_deinit(&merge.members);
    return error;
}
