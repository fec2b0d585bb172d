/*
 * One kernel ring buffer. It is owned by an event on the recorder's main thread, and the events
 * that matter are redirected into it, so it outlives the tasks that it serves and never reports
 * a hang-up. One thread at a time may drain it.
 */
#pragma once

#include "format/compress.h"
#include "recorder/events/event.h"
#include "recorder/sink.h"

/* A zeroed one is closed. */
struct ring {
    int fd; /* readable when the watermark is passed */
    struct perf_event_mmap_page *control;
    uint8_t *data;
    size_t size_bytes; /* a power of two */
    uint64_t tail;
    bool may_have_overflowed;
    uint64_t unwritten; /* records that --max-size had no room for; after one, none is written */
};

/* A thread's own room for compressing. Set the level and `frame_bytes` in a zeroed one. */
struct ring_scratch {
    struct compressor compressor;
    size_t frame_bytes;
    struct buf joined, packed;
};

/*
 * One that `overwrites` runs backwards, over its oldest records, and is never drained. If it could
 * not be mapped for want of lockable memory, the error's errnum is ENOMEM.
 */
MUST_CHECK struct error *ring_open(struct ring *ring, struct event *owner, int32_t cpu,
                                   size_t size_bytes, bool overwrites);
void ring_close(struct ring *ring);

/* The end of what the kernel has written, which is always a record boundary. */
static inline uint64_t ring_head(const struct ring *ring)
{
    /* Pairs with the kernel's write barrier between a record's bytes and data_head. */
    return __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE);
}

/* Writes the bytes up to `head` straight from the ring, and gives their room back. */
MUST_CHECK struct error *ring_drain(struct ring *ring, uint64_t head, struct sink_file *file,
                                    struct ring_scratch *scratch);
/* Copies out what a ring that overwrites holds, the newest record first. The last may be torn. */
void ring_copy_backward(const struct ring *ring, struct buf *out);
/* Appends whole records to a file, as one frame if it is compressed. `parts` is used up. */
MUST_CHECK struct error *write_records(struct sink_file *file, struct iovec parts[2],
                                       struct ring_scratch *scratch);
void ring_scratch_deinit(struct ring_scratch *scratch);
