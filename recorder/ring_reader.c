#include "recorder/ring_reader.h"

#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

/* A value in `order` is a place in the batch, and below that a CPU. */
enum { CPU_BITS = 20 };
_Static_assert(MAX_CPUS <= 1 << CPU_BITS, "a CPU fits");

/* A ring keeps the watermark of the event that mapped it, so it takes a new one to change that. */
static struct error *wake_at_once(struct ring *ring, struct event owner, int32_t cpu)
{
    if (!ring->control)
        return NULL;
    size_t size_bytes = ring->size_bytes, page_bytes = (size_t)getpagesize();
    ring_close(ring);
    owner.attr.watermark = 1;
    owner.attr.wakeup_watermark = 1;
    AUTO_CLOSE int fd = -1;
    TRY(event_open(&owner, getpid(), cpu, -1, &fd));
    void *memory = mmap(NULL, page_bytes + size_bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (memory == MAP_FAILED)
        return error_errno("cannot map a ring buffer for CPU %d", cpu);
    *ring = (struct ring){.fd = fd,
                          .control = memory,
                          .data = (uint8_t *)memory + page_bytes,
                          .size_bytes = size_bytes};
    fd = -1;
    return NULL;
}

struct error *ring_reader_prepare(struct capture *capture)
{
    VEC_EACH (cpu, &capture->cpus) {
        TRY(wake_at_once(&cpu->samples, capture->owner, cpu->cpu));
        TRY(wake_at_once(&cpu->sideband, capture->owner, cpu->cpu));
    }
    return NULL;
}

static struct error *watch(struct ring_reader *reader, const struct ring *ring)
{
    if (ring->control && epoll_ctl(reader->fd, EPOLL_CTL_ADD, ring->fd,
                                   &(struct epoll_event){.events = EPOLLIN}) < 0)
        return error_errno("cannot watch a ring buffer");
    return NULL;
}

struct error *ring_reader_init(struct ring_reader *reader, struct capture *capture)
{
    *reader = (struct ring_reader){.capture = capture,
                                   .fd = epoll_create1(EPOLL_CLOEXEC),
                                   .side_layout = record_layout_of(&capture->sideband.attr, false)};
    if (reader->fd < 0)
        return error_errno("cannot watch the ring buffers");
    VEC_EACH (event, &capture->options->events)
        vec_push(&reader->layouts, record_layout_of(&event->attr, false));
    VEC_EACH (cpu, &capture->cpus) {
        TRY(watch(reader, &cpu->samples));
        TRY(watch(reader, &cpu->sideband));
        VEC_EACH (opened, &cpu->opened) {
            uint64_t id;
            if (ioctl(opened->fd, PERF_EVENT_IOC_ID, &id) < 0)
                return error_errno("cannot read an event's id");
            if (opened->role == ROLE_SAMPLES)
                map64_set(&reader->event_of_id, id, opened->event_index);
        }
    }
    return NULL;
}

struct error *event_read(int fd, struct event_reading *reading)
{
    *reading = (struct event_reading){0};
    return read(fd, reading, sizeof(*reading)) < 0 ? error_errno("cannot read an event's count")
                                                   : NULL;
}

/* Returns its origin, or NULL if it is of no kind that we know. */
static struct origin *decode(const struct ring_reader *reader, struct record raw,
                             struct read_record *record)
{
    bool is_malformed;
    record->kind = raw.type == PERF_RECORD_SAMPLE ? READ_SAMPLE : READ_SIDE;
    if (record->kind == READ_SIDE)
        return side_record_decode(&reader->side_layout, raw, false, &record->side, &is_malformed)
                   ? &record->side.origin
                   : NULL;
    record->event = map64_get(&reader->event_of_id, record_event_id(&reader->side_layout, raw));
    record->sample.payload = (struct cursor){0};
    return record->event != NO_ID &&
                   sample_decode(&reader->layouts.items[record->event], raw, &record->sample)
               ? &record->sample.origin
               : NULL;
}

static void take_ring(struct ring_reader *reader, struct ring *ring, int32_t cpu)
{
    uint64_t head = ring->control ? ring_head(ring) : 0;
    if (head == ring->tail)
        return;
    struct ring_span span = ring_take(ring, head, ring->size_bytes);
    size_t start = reader->batch.size;
    for (size_t i = 0; i < ARRAY_SIZE(span.parts); i++)
        buf_add(&reader->batch, span.parts[i].iov_base, span.parts[i].iov_len);
    reader->may_have_lost |= ring_head(ring) - ring->tail > ring->size_bytes / 2;
    ring_release(ring, span.size_bytes);

    struct cursor records = cursor_over(reader->batch.data + start, span.size_bytes, false);
    struct read_record record;
    for (struct record raw; cursor_record(&records, &raw); start += raw.size) {
        const struct origin *origin = decode(reader, raw, &record);
        if (origin)
            vec_push(&reader->order,
                     (struct keyed){origin->time_ns, (uint64_t)start << CPU_BITS | (uint32_t)cpu});
    }
}

static void take_batch(struct ring_reader *reader)
{
    reader->batch.size = reader->order.count = reader->next = 0;
    /* The samples go first, so that none comes before the fork or the map that it needs. */
    VEC_EACH (cpu, &reader->capture->cpus)
        take_ring(reader, &cpu->samples, cpu->cpu);
    VEC_EACH (cpu, &reader->capture->cpus)
        take_ring(reader, &cpu->sideband, cpu->cpu);
    sort_keyed(&reader->order, &reader->scratch);
}

/* Of all that were lost, how many nobody was told of yet. */
static uint64_t tell_lost(struct ring_reader *reader, uint64_t total)
{
    uint64_t news = total - min_u64(total, reader->lost_told);
    reader->lost_told += news;
    return news;
}

static uint64_t count_lost(const struct capture *capture)
{
    uint64_t total = 0;
    struct event_reading reading;
    VEC_EACH (cpu, &capture->cpus)
        VEC_EACH (opened, &cpu->opened)
            total += failed(event_read(opened->fd, &reading)) ? 0 : reading.lost;
    return total;
}

static bool next_of_batch(struct ring_reader *reader, struct read_record *record)
{
    while (reader->next < reader->order.count) {
        struct keyed entry = reader->order.items[reader->next++];
        const uint8_t *bytes = (const uint8_t *)reader->batch.data + (entry.value >> CPU_BITS);
        decode(reader, record_at(bytes, false), record)->cpu =
            (int32_t)(entry.value & ((1U << CPU_BITS) - 1));
        reader->latest_ns = entry.key;
        if (record->kind == READ_SAMPLE || record->side.type != PERF_RECORD_LOST)
            return true;
        reader->lost_in_records += record->side.lost;
        record->side.lost = tell_lost(reader, reader->lost_in_records);
        if (record->side.lost)
            return true;
    }
    return false;
}

void ring_reader_next(struct ring_reader *reader, struct read_record *record)
{
    while (!next_of_batch(reader, record)) {
        uint64_t lost = reader->may_have_lost ? tell_lost(reader, count_lost(reader->capture)) : 0;
        reader->may_have_lost = false;
        if (lost) {
            record->kind = READ_SIDE;
            record->side = (struct side_record){
                .type = PERF_RECORD_LOST, .origin = {reader->latest_ns, -1, -1, -1}, .lost = lost};
            return;
        }
        take_batch(reader);
        if (!reader->batch.size) {
            record->kind = READ_NOTHING;
            return;
        }
    }
}

void ring_reader_deinit(struct ring_reader *reader)
{
    if (reader->capture)
        close_pointee(&reader->fd);
    map64_deinit(&reader->event_of_id);
    vec_deinit(&reader->layouts);
    buf_deinit(&reader->batch);
    vec_deinit(&reader->order);
    vec_deinit(&reader->scratch);
}
