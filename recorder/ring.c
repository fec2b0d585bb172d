#include "recorder/ring.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

struct error *ring_open(struct ring *ring, struct event *owner, int32_t cpu, size_t size_bytes)
{
    /* Larger writes are no cheaper, and the rest of the ring is the margin against loss. */
    owner->attr.watermark = 1;
    owner->attr.wakeup_watermark = (uint32_t)min_u64(size_bytes / (size_bytes < MIB ? 2 : 4), MIB);
    int fd;
    TRY(event_open(owner, 0, cpu, -1, &fd));
    size_t page_bytes = (size_t)getpagesize();
    void *memory = mmap(NULL, page_bytes + size_bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (memory == MAP_FAILED) {
        struct error *error = error_errno("cannot map a ring buffer for CPU %d", cpu);
        if (error->errnum == EPERM)
            error->errnum = ENOMEM;
        close(fd);
        return error;
    }
    *ring = (struct ring){fd, memory, (uint8_t *)memory + page_bytes, size_bytes, 0};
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

struct error *ring_drain(struct ring *ring, uint64_t head, struct sink_file *file)
{
    size_t start = ring->tail & (ring->size_bytes - 1), size = head - ring->tail;
    size_t before_wrap = min_u64(size, ring->size_bytes - start);
    struct iovec parts[] = {{ring->data + start, before_wrap}, {ring->data, size - before_wrap}};
    TRY(sink_append_parts(file, parts, ARRAY_SIZE(parts)));
    ring->tail = head;
    /* Pairs with the kernel's read of data_tail: our reads are done before it may overwrite. */
    __atomic_store_n(&ring->control->data_tail, head, __ATOMIC_RELEASE);
    return NULL;
}
