#include "recorder/ring.h"

#include "format/layout.h"
#include "format/record.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

struct error *ring_open(struct ring *ring, struct event *owner, int32_t cpu, size_t size_bytes,
                        enum ring_use use)
{
    bool overwrites = use == RING_OVERWRITTEN;
    /* Larger writes are no cheaper, and the rest of the ring is the margin against loss. */
    struct event own = *owner;
    own.attr.watermark = 1;
    own.attr.wakeup_watermark =
        (uint32_t)(overwrites            ? min_u64(size_bytes, GIB)
                   : use == RING_UNWOUND ? min_u64(size_bytes / 4, 4 * MIB)
                                         : min_u64(size_bytes / (size_bytes < MIB ? 2 : 4), MIB));
    own.attr.write_backward = overwrites;
    int fd;
    TRY(event_open(&own, cpu < 0 ? 0 : getpid(), cpu, -1, &fd));
    if (!owner->has_opened)
        owner->has_opened = true;
    size_t page_bytes = (size_t)getpagesize();
    void *memory = mmap(NULL, page_bytes + size_bytes, PROT_READ | (overwrites ? 0 : PROT_WRITE),
                        MAP_SHARED, fd, 0);
    if (memory == MAP_FAILED) {
        struct error *error = error_errno("cannot map a ring buffer for CPU %d", cpu);
        if (error->errnum == EPERM)
            error->errnum = ENOMEM;
        close(fd);
        return error;
    }
    *ring = (struct ring){.fd = fd,
                          .control = memory,
                          .data = (uint8_t *)memory + page_bytes,
                          .size_bytes = size_bytes,
                          .may_have_overflowed = overwrites || size_bytes <= MAX_RECORD_BYTES + 1};
    return NULL;
}

void ring_close(struct ring *ring)
{
    if (ring->control) {
        munmap(ring->control, (size_t)getpagesize() + ring->size_bytes);
        close(ring->fd);
    }
    *ring = (struct ring){0};
}

static void slice(const struct ring *ring, uint64_t from, size_t size, struct iovec parts[2])
{
    size_t start = from & (ring->size_bytes - 1),
           before_wrap = min_u64(size, ring->size_bytes - start);
    parts[0] = (struct iovec){ring->data + start, before_wrap};
    parts[1] = (struct iovec){ring->data, size - before_wrap};
}

/* Records are aligned, so a header never wraps. */
static size_t size_at(const struct ring *ring, uint64_t position)
{
    return max_u64(record_at(ring->data + (position & (ring->size_bytes - 1)), false).size,
                   RECORD_HEADER_BYTES);
}

/* The whole records from the tail that fit in `most_bytes`; at least one. */
static size_t measure(const struct ring *ring, uint64_t head, size_t most_bytes)
{
    if (head - ring->tail <= most_bytes)
        return head - ring->tail;
    size_t size = size_at(ring, ring->tail);
    for (size_t next; size + (next = size_at(ring, ring->tail + size)) <= most_bytes;)
        size += next;
    return size;
}

struct ring_span ring_take(const struct ring *ring, uint64_t head, size_t most_bytes)
{
    struct ring_span span = {.size_bytes = measure(ring, head, most_bytes)};
    slice(ring, ring->tail, span.size_bytes, span.parts);
    return span;
}

const uint8_t *ring_span_bytes(const struct ring_span *span, struct buf *room)
{
    if (!span->parts[1].iov_len)
        return span->parts[0].iov_base;
    room->size = 0;
    for (size_t i = 0; i < ARRAY_SIZE(span->parts); i++)
        buf_add(room, span->parts[i].iov_base, span->parts[i].iov_len);
    return (const uint8_t *)room->data;
}

void ring_copy(const struct ring *ring, uint64_t from, uint64_t to, struct buf *out)
{
    struct iovec parts[2];
    slice(ring, from, to - from, parts);
    for (size_t i = 0; i < ARRAY_SIZE(parts); i++)
        buf_add(out, parts[i].iov_base, parts[i].iov_len);
}

/* With a margin for the largest record, and for what comes before the kernel sees the new tail. */
static bool is_nearly_full(const struct ring *ring)
{
    return ring_head(ring) - ring->tail + 2 * (uint64_t)MAX_RECORD_BYTES > ring->size_bytes;
}

void ring_release(struct ring *ring, size_t size_bytes)
{
    ring->may_have_overflowed |= is_nearly_full(ring);
    ring->tail += size_bytes;
    /* Pairs with the kernel's read of data_tail: our reads are done before it may overwrite. */
    __atomic_store_n(&ring->control->data_tail, ring->tail, __ATOMIC_RELEASE);
}

void ring_copy_backward(const struct ring *ring, struct buf *out)
{
    buf_room(out, ring->size_bytes);
    ioctl(ring->fd, PERF_EVENT_IOC_PAUSE_OUTPUT, 1);
    uint64_t head = ring_head(ring);
    ring_copy(ring, head, head + min_u64(-head, ring->size_bytes), out);
    /* A record that had been begun before the pause went over the oldest bytes. */
    out->size =
        min_u64(out->size, ring->size_bytes - min_u64(head - ring_head(ring), ring->size_bytes));
    ioctl(ring->fd, PERF_EVENT_IOC_PAUSE_OUTPUT, 0);
}
