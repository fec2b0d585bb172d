#include "format/synthesize.h"

#include <limits.h>
#include <sys/mman.h>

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

void record_end_with_trailer(struct buf *out, size_t start, struct origin origin)
{
    put_u32(out, (uint32_t)origin.pid);
    put_u32(out, (uint32_t)origin.tid);
    put_u64(out, origin.time_ns);
    put_u64(out, 0);
    record_end(out, start);
}

void put_string(struct buf *out, const char *text)
{
    size_t length = strnlen(text, PATH_MAX - 1);
    buf_add(out, text, length);
    buf_fill(out, '\0', 8 - length % 8);
}

void synthesize_fork(struct buf *out, const struct task_record *task, uint64_t time_ns)
{
    size_t start = record_begin(out, PERF_RECORD_FORK, 0);
    put_u32(out, (uint32_t)task->pid);
    put_u32(out, (uint32_t)task->parent_pid);
    put_u32(out, (uint32_t)task->tid);
    put_u32(out, (uint32_t)task->parent_tid);
    put_u64(out, time_ns);
    record_end_with_trailer(out, start, (struct origin){time_ns, task->pid, task->tid, -1});
}

void synthesize_comm(struct buf *out, const struct comm_record *comm, uint64_t time_ns)
{
    size_t start =
        record_begin(out, PERF_RECORD_COMM, comm->is_exec ? PERF_RECORD_MISC_COMM_EXEC : 0);
    put_u32(out, (uint32_t)comm->pid);
    put_u32(out, (uint32_t)comm->tid);
    put_string(out, comm->name);
    record_end_with_trailer(out, start, (struct origin){time_ns, comm->pid, comm->tid, -1});
}

void synthesize_map(struct buf *out, const struct map_record *map, uint64_t time_ns)
{
    size_t start = record_begin(out, PERF_RECORD_MMAP2,
                                PERF_RECORD_MISC_USER |
                                    (map->protection & PROT_EXEC ? 0 : PERF_RECORD_MISC_MMAP_DATA) |
                                    (map->build_id.size ? PERF_RECORD_MISC_MMAP_BUILD_ID : 0));
    put_u32(out, (uint32_t)map->pid);
    put_u32(out, (uint32_t)map->tid);
    put_u64(out, map->start);
    put_u64(out, map->length);
    put_u64(out, map->file_offset);
    if (map->build_id.size) {
        buf_add(out, (uint8_t[4]){(uint8_t)map->build_id.size}, 4);
        buf_add(out, map->build_id.bytes, MAX_BUILD_ID_BYTES);
    } else {
        put_u32(out, map->major);
        put_u32(out, map->minor);
        put_u64(out, map->inode);
        put_u64(out, map->generation);
    }
    put_u32(out, map->protection);
    put_u32(out, map->flags);
    put_string(out, map->path);
    record_end_with_trailer(out, start, (struct origin){time_ns, map->pid, map->tid, -1});
}
