/*
 * The ordered cursor: the samples and side records of all streams, decoded and resolved, in time
 * order, with ties in the order of stream and position.
 *
 * A ring is nearly sorted but nothing bounds its disorder, so no fixed look-ahead is right. Instead
 * the scan notes the times that each slice spans, and time is cut into windows. A thread reads
 * every slice that reaches into its window, sorts its own records, and lets the consumer prepare
 * them. Threads take turns only to deliver. No thread outlives a call, so a cursor may be read in
 * steps.
 */
#pragma once

#include "analyzer/samples/frame_filter.h"
#include "analyzer/samples/resolver.h"
#include "analyzer/samples/stack_numbers.h"

/* A short run of records, and the times that it spans. */
struct slice {
    uint64_t first_ns, last_ns;
    uint64_t offset;
    uint32_t size_bytes, stream;
};

typedef VEC(struct slice) slice_vec;

#define RECORD_TYPE_BIT(type) (UINT64_C(1) << (type))

/* All that it points at must outlive the cursor. profile_in_order() gives the usual one. */
struct ordered_request {
    const struct recording *recording;
    const slice_vec *slices; /* in the order of streams and offsets */
    const bool *wants_event; /* by event; NULL for all */
    uint64_t side_types;     /* a RECORD_TYPE_BIT() for each kind of side record that is wanted */
    size_t window_bytes;     /* of records, roughly; 0 for what suits a CPU's cache */

    /* Without a setup, samples are neither resolved nor filtered. */
    const struct resolver_setup *setup;
    const struct frames *frames;
    const struct naming *naming;
    const bool *passes_function;             /* NULL for all */
    const struct frame_filter *frame_filter; /* NULL for none; it takes the place of that */
    bool keeps_refused; /* samples that it refuses come too, with its `refused_frame` as their leaf
                         */
    const struct stack_numbers *stack_numbers;
};

/* It is valid until the next one is taken from its window. */
struct entry {
    const struct stream *stream;
    struct record record;
    const struct task *task; /* if it is resolved */
    uint32_t event;          /* NO_ID for a side record */
    uint32_t leaf;           /* the sampled frame; NO_ID if the file has changed since the scan */
    struct sample sample;
    struct side_record side;
};

/* One thread's records. A consumer uses only the first group of fields. */
struct window {
    size_t worker;             /* below the number of threads */
    struct buf output;         /* for the consumer to fill; it is emptied after each delivery */
    struct resolver *resolver; /* its `addresses` go with window_stack() */
    uint32_t frames[MAX_STACK_FRAMES];

    const struct ordered_request *request;
    struct buf bytes;
    keyed_vec order, scratch; /* time, then the stream's number and the offset in `bytes` */
    size_t next;
    size_t depth; /* of `frames`, with a frame filter */
};

/* Either function may be NULL. One of them must take entries until window_next() refuses. */
struct ordered_consumer {
    void *context;
    /* Several threads call it at once, each with a window of its own. */
    void (*prepare)(void *context, struct window *window);
    /* It gets the windows in order, from one thread at a time. */
    struct error *(*deliver)(void *context, struct window *window);
};

/* One thread at a time may use it. */
struct ordered_cursor;

struct ordered_cursor *ordered_open(const struct ordered_request *request);
/*
 * Passes the next `most_windows` to the consumer. If it is cancelled, those that were delivered
 * count, and the next call goes on from there. After any other error, it fails again.
 */
MUST_CHECK struct error *ordered_read(struct ordered_cursor *cursor,
                                      const struct ordered_consumer *consumer, size_t most_windows);
/* How many of the next windows hold this much of the recording; at least one for each thread. */
size_t ordered_windows_in(const struct ordered_cursor *cursor, uint64_t size_bytes);
bool ordered_is_done(const struct ordered_cursor *cursor);
void ordered_close(struct ordered_cursor *cursor);
/* Opens one, reads all of it, and closes it. */
MUST_CHECK struct error *ordered_read_all(const struct ordered_request *request,
                                          const struct ordered_consumer *consumer);

enum { WINDOW_OFFSET_BITS = 44 };
/* A window whose output reaches this is delivered, and then handed to the consumer again. */
#define MAX_WINDOW_OUTPUT_BYTES (8 * MIB)

static inline bool task_passes(const struct filter *filter, const struct task *task,
                               const struct origin *origin)
{
    return task->passes_filter && filter_passes_cpu(filter, origin->cpu) &&
           filter_passes_time(filter, origin->time_ns);
}

/* A side record is resolved, but it is the consumer's choice whether to filter it. */
bool window_decode_side(struct window *window, struct entry *entry);

/* Resolves the whole stack, and hides frames of it. Returns whether the sample passes. */
bool window_filter_frames(struct window *window, struct entry *entry);

static ALWAYS_INLINE size_t window_offset_of(const struct window *window, size_t index)
{
    return window->order.items[index].value & ((UINT64_C(1) << WINDOW_OFFSET_BITS) - 1);
}

static ALWAYS_INLINE bool window_decode_sample(struct window *window, struct entry *entry)
{
    const struct ordered_request *request = window->request;
    entry->event =
        recording_decode_sample(request->recording, entry->stream, entry->record, &entry->sample);
    if (UNLIKELY(entry->event == NO_ID) || !request->setup)
        return entry->event != NO_ID;
    size_t later = window_offset_of(window, min_u64(window->next + 1, window->order.count - 1));
    resolver_expect(window->resolver, request->frames, &request->recording->layouts[entry->event],
                    (const uint8_t *)window->bytes.data + later, window->bytes.size - later);
    entry->task = resolve_sampled_task(window->resolver, &entry->sample);
    if (!task_passes(request->setup->filter, entry->task, &entry->sample.origin))
        return false;
    if (UNLIKELY(request->frame_filter))
        return window_filter_frames(window, entry);
    entry->leaf = resolve_leaf(window->resolver, entry->task, &entry->sample);
    return !request->passes_function || entry->leaf == NO_ID ||
           request->passes_function[request->naming->frames[entry->leaf].function];
}

/* Takes the next side record, or the next sample that passes the filters. */
static ALWAYS_INLINE bool window_next(struct window *window, struct entry *entry)
{
    while (window->next < window->order.count &&
           LIKELY(window->output.size < MAX_WINDOW_OUTPUT_BYTES)) {
        size_t offset = window_offset_of(window, window->next);
        uint64_t place = window->order.items[window->next++].value;
        entry->stream = &window->request->recording->streams.items[place >> WINDOW_OFFSET_BITS];
        entry->record =
            record_at((const uint8_t *)window->bytes.data + offset, entry->stream->swapped);
        if (LIKELY(entry->record.type == PERF_RECORD_SAMPLE) ? window_decode_sample(window, entry)
                                                             : window_decode_side(window, entry))
            return true;
    }
    return false;
}

/* Puts a sample's stack into `frames`, from the leaf outwards, and returns its depth. */
static ALWAYS_INLINE size_t window_stack(struct window *window, const struct entry *entry)
{
    if (UNLIKELY(window->request->frame_filter))
        return window->depth;
    return resolve_stack(window->resolver, entry->task, &entry->sample, window->frames);
}

/* It needs a profile with DETAIL_STACK_NUMBERS. NO_ID if the file has changed since the scan. */
static ALWAYS_INLINE uint32_t window_stack_number(struct window *window, const struct entry *entry)
{
    const struct stack_numbers *numbers = window->request->stack_numbers;
    if (sample_has_stack(&entry->sample))
        return stack_numbers_find(numbers, window->frames, window_stack(window, entry));
    return LIKELY(entry->leaf != NO_ID) ? numbers->of_leaf[entry->leaf] : NO_ID;
}
