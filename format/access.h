/* What a processor tells of a branch, and of an access to memory. */
#pragma once

#include "common/buf.h"
#include "format/record.h"

enum { CACHE_LINE_BYTES = 64 };

enum prediction { PREDICTION_UNKNOWN, PREDICTION_WRONG, PREDICTION_RIGHT };

struct taken_branch {
    uint64_t from, to;
    enum prediction prediction;
    bool is_in_transaction, is_abort;
    uint16_t cycles; /* since the branch before it; 0 if that is not known */
    uint8_t type;    /* PERF_BR_COND and its kin */
};

/* The flags are bit-fields, which a big-endian machine fills from the top. */
static ALWAYS_INLINE uint64_t branch_bits(uint64_t flags, bool is_big_endian, int first, int count)
{
    return flags >> (is_big_endian ? 64 - first - count : first) & ((UINT64_C(1) << count) - 1);
}

/* The newest is the first. */
static ALWAYS_INLINE struct taken_branch sample_branch(const struct sample *sample, size_t nth)
{
    const uint8_t *at = sample->branches + nth * BRANCH_ENTRY_BYTES;
    uint64_t flags = load_u64(at + 16, sample->swapped);
    bool is_big = sample->swapped != HOST_IS_BIG_ENDIAN;
    return (struct taken_branch){load_u64(at, sample->swapped),
                                 load_u64(at + 8, sample->swapped),
                                 branch_bits(flags, is_big, 0, 1)   ? PREDICTION_WRONG
                                 : branch_bits(flags, is_big, 1, 1) ? PREDICTION_RIGHT
                                                                    : PREDICTION_UNKNOWN,
                                 branch_bits(flags, is_big, 2, 1),
                                 branch_bits(flags, is_big, 3, 1),
                                 (uint16_t)branch_bits(flags, is_big, 4, 16),
                                 (uint8_t)branch_bits(flags, is_big, 20, 4)};
}

/* In this machine's order. */
uint64_t branch_flags(const struct taken_branch *branch);
/* "" if it is not known. */
const char *branch_type_name(const struct taken_branch *branch);

enum access_facet { FACET_OPERATION, FACET_LEVEL, FACET_SNOOP, FACET_TLB, FACET_LOCK, FACETS };

/* Only the bits of a data source that bear on one facet. */
uint64_t access_facet_bits(uint64_t data_source, enum access_facet facet);
/* Appends words such as "L3 hit", or "N/A". */
void access_describe(uint64_t data_source, enum access_facet facet, struct buf *out);

enum sharing { SHARING_NONE, SHARING_LOCAL, SHARING_REMOTE, SHARING_STORE, SHARINGS };

/* Whether it is a store, or a load of a line that another core had changed, in or beyond its node.
 */
enum sharing access_sharing(uint64_t data_source);
const char *sharing_name(enum sharing sharing);
