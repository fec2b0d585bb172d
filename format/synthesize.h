/* Writes records as the kernel would, in this machine's byte order, with format 1's trailer. */
#pragma once

#include "common/buf.h"
#include "format/record.h"

void synthesize_fork(struct buf *out, const struct task_record *task, uint64_t time_ns);
void synthesize_comm(struct buf *out, const struct comm_record *comm, uint64_t time_ns);
/* An MMAP2, with the build-id if there is one. */
void synthesize_map(struct buf *out, const struct map_record *map, uint64_t time_ns);

/* For any other record: begin, append the fields, end. */
size_t record_begin(struct buf *out, uint32_t type, uint16_t misc);
void record_end(struct buf *out, size_t start);
void record_end_with_trailer(struct buf *out, size_t start, struct origin origin);

static inline void put_u32(struct buf *out, uint32_t value)
{
    buf_add(out, &value, sizeof(value));
}

static inline void put_u64(struct buf *out, uint64_t value)
{
    buf_add(out, &value, sizeof(value));
}

/* With its NUL, padded to 8 bytes. */
void put_string(struct buf *out, const char *text);
