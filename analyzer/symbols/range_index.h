/*
 * Tells which of very many ranges hold a number. Ranges are added in any order, and sorted in
 * batches that go to a temporary file, so little stays in memory. For one thread at a time.
 */
#pragma once

#include "analyzer/input/spool.h"

struct indexed_range {
    uint64_t start, end;
    uint32_t offset, size_bytes; /* of what tells of it, in some file */
};

typedef VEC(struct indexed_range) range_vec;

/* Sorted ranges that are read together. */
struct range_block {
    uint64_t start;
    uint64_t reach; /* the highest end in this block and those before it in its batch */
    uint64_t end;   /* the same, in this block alone */
};

/* Set the spool's directory in a zeroed one. What cannot be written there stays in memory. */
struct range_index {
    struct spool spool;
    range_vec pending;
    VEC(struct range_batch {
        VEC(struct range_block) blocks;
        struct blob ranges;
    })
    batches;
};

void range_index_add(struct range_index *index, struct indexed_range range);
/* Call it after the last range. */
void range_index_finish(struct range_index *index);
/* Appends the ranges that hold `number`, in no order. */
void range_index_find(const struct range_index *index, uint64_t number, range_vec *found);
void range_index_deinit(struct range_index *index);
