/*
 * One kernel ring buffer, and reading it. It is owned by an event on the process's main thread, and
 * the events that matter are redirected into it, so it outlives the tasks that it serves and never
 * reports a hang-up. One thread at a time may read it.
 */
#pragma once

#include "common/buf.h"
#include "recorder/events/event.h"

#include <sys/uio.h>

/* A zeroed one is closed. */
struct ring {
    int fd; /* readable when the watermark is passed */
    struct perf_event_mmap_page *control;
    uint8_t *data;
    size_t size_bytes; /* a power of two */
    uint64_t tail;
    bool may_have_overflowed;
};

/* Whole records where they lie in a ring. One that runs over its end goes on in the second part. */
struct ring_span {
    struct iovec parts[2];
    size_t size_bytes;
};

enum ring_use {
    RING_COPIED,
    RING_UNWOUND,     /* its records are large, and little of each is read */
    RING_OVERWRITTEN, /* it runs backwards, over its oldest records, and is never drained */
};

/*
 * If it could not be mapped for want of lockable memory, the error's errnum is ENOMEM. With a `cpu`
 * of -1, the calling thread owns it.
 */
MUST_CHECK struct error *ring_open(struct ring *ring, struct event *owner, int32_t cpu,
                                   size_t size_bytes, enum ring_use use);
void ring_close(struct ring *ring);

/* The end of what the kernel has written, which is always a record boundary. */
static inline uint64_t ring_head(const struct ring *ring)
{
    /* Pairs with the kernel's write barrier between a record's bytes and data_head. */
    return __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE);
}

/*
 * The oldest records that have not been released, up to `head`: as many as fit in `most_bytes`, and
 * at least one, unless there is none. They stay as they are until they are released.
 */
struct ring_span ring_take(const struct ring *ring, uint64_t head, size_t most_bytes);
/* Its bytes in one piece. Only a span that runs over the ring's end is copied, into `room`. */
const uint8_t *ring_span_bytes(const struct ring_span *span, struct buf *room);
/* Appends the bytes between two positions. Any thread may, if it knows that they are not released.
 */
void ring_copy(const struct ring *ring, uint64_t from, uint64_t to, struct buf *out);
/* Gives the room of the oldest records back to the kernel. */
void ring_release(struct ring *ring, size_t size_bytes);

/* Copies out what a ring that overwrites holds, the newest record first. The last may be torn. */
void ring_copy_backward(const struct ring *ring, struct buf *out);
