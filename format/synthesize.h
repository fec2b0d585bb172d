/* Writes records as the kernel would, in this machine's byte order: the decoder's inverse. */
#pragma once

#include "common/buf.h"
#include "format/record.h"

/* The fields that the encoders can write. */
enum {
    ENCODABLE_SAMPLE_TYPE = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID |
                            PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR | PERF_SAMPLE_CPU |
                            PERF_SAMPLE_PERIOD | PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_RAW |
                            PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER | PERF_SAMPLE_CGROUP,
    /* And these, which only a processor gives. Branches have no index and no counters. */
    PROCESSOR_SAMPLE_TYPE =
        PERF_SAMPLE_BRANCH_STACK | SAMPLE_ANY_WEIGHT | PERF_SAMPLE_DATA_SRC | PERF_SAMPLE_PHYS_ADDR
};

enum { ENCODABLE_BRANCH_TYPE = PERF_SAMPLE_BRANCH_HW_INDEX - 1 };
enum { MAX_ENCODED_CHAIN = 6000 };

/*
 * `sample_type` must have IDENTIFIER, IP, TID and TIME. A sample that would not fit in a record
 * loses the end of its stack dump.
 */
void sample_encode(struct buf *out, uint64_t sample_type, uint64_t id, const struct sample *sample);
/* A map becomes an MMAP2, with the build-id if there is one, unless its type is MMAP. */
void side_record_encode(struct buf *out, uint64_t sample_type, uint64_t id,
                        const struct side_record *side);

/* For any other record: begin, append the fields, end. */
size_t record_begin(struct buf *out, uint32_t type, uint16_t misc);
void record_end(struct buf *out, size_t start);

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
