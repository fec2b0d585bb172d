#include "format/synthesize.h"

#include "format/access.h"

#include "format/layout.h"

#include <limits.h>
#include <sys/mman.h>

/* The kernel's own limit is 8 KiB. With the longest chain, it leaves room for the registers. */
#define MAX_PAYLOAD_BYTES (16 * KIB)

size_t record_begin(struct buf *out, uint32_t type, uint16_t misc)
{
    struct perf_event_header header = {.type = type, .misc = misc};
    buf_add(out, &header, sizeof(header));
    return out->size - sizeof(header);
}

void record_end(struct buf *out, size_t start)
{
    uint16_t size = (uint16_t)(out->size - start);
    memcpy(out->data + start + offsetof(struct perf_event_header, size), &size, sizeof(size));
}

void put_string(struct buf *out, const char *text)
{
    size_t length = strnlen(text, PATH_MAX - 1);
    buf_add(out, text, length);
    buf_fill(out, '\0', 8 - length % 8);
}

static void put_pair(struct buf *out, int32_t first, int32_t second)
{
    put_u32(out, (uint32_t)first);
    put_u32(out, (uint32_t)second);
}

static void put_words(struct buf *out, const uint8_t *words, size_t count, bool swapped)
{
    if (!swapped)
        buf_add(out, words, count * sizeof(uint64_t));
    for (size_t i = 0; swapped && i < count; i++)
        put_u64(out, load_u64(words + i * sizeof(uint64_t), true));
}

/* `room` is what the record can still take. */
static void put_user_stack(struct buf *out, const struct sample *sample, size_t room)
{
    /* A dump that is larger than what was filled tells the reader that the stack ended there. */
    size_t filled = sample->user_stack.left;
    size_t size = min_u64((filled + (sample->user_stack_is_full ? 0 : 8)) & ~(size_t)7,
                          room > 16 ? (room - 16) & ~(size_t)7 : 0);
    put_u64(out, filled ? size : 0);
    if (!filled || !size)
        return;
    filled = min_u64(filled, size);
    buf_add(out, sample->user_stack.at, filled);
    buf_fill(out, '\0', size - filled);
    put_u64(out, filled);
}

static void put_branches(struct buf *out, const struct sample *sample, size_t room_bytes)
{
    size_t count = min_u64(sample->branch_count, room_bytes / BRANCH_ENTRY_BYTES);
    put_u64(out, count);
    if (!sample->swapped)
        buf_add(out, sample->branches, count * BRANCH_ENTRY_BYTES);
    for (size_t i = 0; sample->swapped && i < count; i++) {
        const struct taken_branch branch = sample_branch(sample, i);
        put_u64(out, branch.from);
        put_u64(out, branch.to);
        put_u64(out, branch_flags(&branch));
    }
}

void sample_encode(struct buf *out, uint64_t sample_type, uint64_t id, const struct sample *sample)
{
    size_t start =
        record_begin(out, PERF_RECORD_SAMPLE,
                     sample->cpu_mode | (sample->has_exact_ip ? PERF_RECORD_MISC_EXACT_IP : 0));
    put_u64(out, id);
    put_u64(out, sample->ip);
    put_pair(out, sample->origin.pid, sample->origin.tid);
    put_u64(out, sample->origin.time_ns);
    if (sample_type & PERF_SAMPLE_ADDR)
        put_u64(out, sample->data_address);
    if (sample_type & PERF_SAMPLE_CPU)
        put_pair(out, sample->origin.cpu, 0);
    if (sample_type & PERF_SAMPLE_PERIOD)
        put_u64(out, sample->period);
    if (sample_type & PERF_SAMPLE_CALLCHAIN) {
        size_t length = min_u64(sample->callchain_length, MAX_ENCODED_CHAIN);
        put_u64(out, length);
        put_words(out, sample->callchain, length, sample->swapped);
    }
    if (sample_type & PERF_SAMPLE_RAW) {
        size_t size = min_u64(sample->payload.left, MAX_PAYLOAD_BYTES),
               padding = (12 - size % 8) % 8;
        put_u32(out, (uint32_t)(size + padding));
        buf_add(out, sample->payload.at, size);
        buf_fill(out, '\0', padding);
    }
    enum { ROOM_FOR_THE_REST = 1024 };
    if (sample_type & PERF_SAMPLE_BRANCH_STACK)
        put_branches(out, sample,
                     MAX_RECORD_BYTES -
                         min_u64(MAX_RECORD_BYTES, out->size - start + ROOM_FOR_THE_REST));
    if (sample_type & PERF_SAMPLE_REGS_USER) {
        put_u64(out, sample->user_abi);
        put_words(out, sample->user_registers.at, sample->user_registers.left / sizeof(uint64_t),
                  sample->swapped);
    }
    uint64_t tail[4];
    size_t count = 0;
    if (sample_type & SAMPLE_ANY_WEIGHT)
        tail[count++] = sample->weight;
    if (sample_type & PERF_SAMPLE_DATA_SRC)
        tail[count++] = sample->data_source;
    if (sample_type & PERF_SAMPLE_PHYS_ADDR)
        tail[count++] = sample->physical_address;
    if (sample_type & PERF_SAMPLE_CGROUP)
        tail[count++] = sample->cgroup_id;
    if (sample_type & PERF_SAMPLE_STACK_USER)
        put_user_stack(out, sample, MAX_RECORD_BYTES - count * sizeof(*tail) - (out->size - start));
    buf_add(out, tail, count * sizeof(*tail));
    record_end(out, start);
}

/* Each of these returns the flags for the record's header. */

static uint16_t put_map(struct buf *out, const struct map_record *map, bool is_mmap2)
{
    put_pair(out, map->pid, map->tid);
    put_u64(out, map->start);
    put_u64(out, map->length);
    put_u64(out, map->file_offset);
    bool has_build_id = is_mmap2 && map->build_id.size;
    if (has_build_id) {
        buf_add(out, (uint8_t[4]){(uint8_t)map->build_id.size}, 4);
        buf_add(out, map->build_id.bytes, MAX_BUILD_ID_BYTES);
    } else if (is_mmap2) {
        put_pair(out, (int32_t)map->major, (int32_t)map->minor);
        put_u64(out, map->inode);
        put_u64(out, map->generation);
    }
    if (is_mmap2)
        put_pair(out, (int32_t)map->protection, (int32_t)map->flags);
    put_string(out, map->path);
    return (map->protection & PROT_EXEC ? 0 : PERF_RECORD_MISC_MMAP_DATA) |
           (has_build_id ? PERF_RECORD_MISC_MMAP_BUILD_ID : 0);
}

static uint16_t put_body(struct buf *out, uint64_t id, const struct side_record *side)
{
    switch (side->type) {
    case PERF_RECORD_MMAP:
    case PERF_RECORD_MMAP2:
        return put_map(out, &side->map, side->type == PERF_RECORD_MMAP2);
    case PERF_RECORD_COMM:
        put_pair(out, side->comm.pid, side->comm.tid);
        put_string(out, side->comm.name);
        return side->comm.is_exec ? PERF_RECORD_MISC_COMM_EXEC : 0;
    case PERF_RECORD_FORK:
    case PERF_RECORD_EXIT:
        put_pair(out, side->task.pid, side->task.parent_pid);
        put_pair(out, side->task.tid, side->task.parent_tid);
        put_u64(out, side->origin.time_ns);
        return side->task.is_synthesized ? PERF_RECORD_MISC_FORK_EXEC : 0;
    case PERF_RECORD_LOST:
        put_u64(out, id);
        put_u64(out, side->lost);
        return 0;
    case PERF_RECORD_LOST_SAMPLES:
        put_u64(out, side->lost);
        return 0;
    case PERF_RECORD_THROTTLE:
    case PERF_RECORD_UNTHROTTLE:
        put_u64(out, side->origin.time_ns);
        put_u64(out, id);
        put_u64(out, side->stream_id);
        return 0;
    case PERF_RECORD_CGROUP:
        put_u64(out, side->cgroup.id);
        put_string(out, side->cgroup.path);
        return 0;
    case PERF_RECORD_KSYMBOL:
        put_u64(out, side->ksymbol.start);
        put_u32(out, side->ksymbol.length);
        buf_add(out, (uint16_t[]){side->ksymbol.kind, side->ksymbol.flags}, 4);
        put_string(out, side->ksymbol.name);
        return 0;
    default:
        if (side->type == PERF_RECORD_SWITCH_CPU_WIDE)
            put_pair(out, side->context_switch.other_pid, side->context_switch.other_tid);
        return (side->context_switch.is_out ? PERF_RECORD_MISC_SWITCH_OUT : 0) |
               (side->context_switch.was_preempted ? PERF_RECORD_MISC_SWITCH_OUT_PREEMPT : 0);
    }
}

void side_record_encode(struct buf *out, uint64_t sample_type, uint64_t id,
                        const struct side_record *side)
{
    size_t start = record_begin(out, side->type, 0);
    uint16_t misc = side->cpu_mode | put_body(out, id, side);
    memcpy(out->data + start + offsetof(struct perf_event_header, misc), &misc, sizeof(misc));
    put_pair(out, side->origin.pid, side->origin.tid);
    put_u64(out, side->origin.time_ns);
    if (sample_type & PERF_SAMPLE_CPU)
        put_pair(out, side->origin.cpu < 0 ? 0 : side->origin.cpu, 0);
    put_u64(out, id);
    record_end(out, start);
}
