/*
 * Makes events of intervals. Each is a tracepoint that no kernel has, with a format for its fields.
 * Its samples may end in a made-up function of the kernel, which says what the interval was.
 */
#pragma once

#include "analyzer/derived/interval.h"
#include "analyzer/input/recording.h"

/* A zeroed one with a recording is ready. */
struct writer {
    struct recording *recording;
    VEC(struct derived_stream {
        uint16_t format_id;
        struct buf pending;
        struct stream stream;
    }) streams;           /* by event */
    struct intern leaves; /* names, in the order of their addresses */
    struct buf chain, payload;
    struct error *error; /* the first; nothing is written after it */
};

/* The name of a kind's event; NULL for calls, which have their own. */
const char *interval_event_name(enum interval_kind kind);
/* Returns the new event. Its samples have the stacks that those of the event `model` do. */
uint32_t writer_add_event(struct writer *writer, enum interval_kind kind, const char *name,
                          uint32_t model);
/* Turns the event of --off-cpu into intervals. Its own samples move to a new, hidden event. */
void writer_replace_switches(struct writer *writer);

/* These two come before the model is built. A leaf's address is 0 if there are too many. */
void writer_add_states(struct writer *writer, size_t count);
uint64_t writer_add_leaf(struct writer *writer, const char *name);
uint64_t leaf_of_state(enum thread_state state);

/* Without a leaf, the sample is where `stack` is. Without that, it has no callers. */
void writer_emit(struct writer *writer, uint32_t event, const struct interval *interval,
                 uint64_t leaf, const struct sample *stack);
/* Adds the streams to the recording. */
MUST_CHECK struct error *writer_finish(struct writer *writer);
void writer_deinit(struct writer *writer);
