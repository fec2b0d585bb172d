/*
 * A perf map or a jitdump that is too large to keep in memory. One pass notes where it tells of
 * which addresses. The few lines or records about an address are then parsed when that is sampled.
 * For one thread at a time.
 */
#pragma once

#include "analyzer/input/blob.h"
#include "analyzer/symbols/jit_code.h"

/* A log up to this size is parsed whole. */
#define MAX_WHOLE_JIT_BYTES (16 * MIB)

struct jit_index_options {
    bool is_dump;
    bool use_times; /* as for jit_parse_dump() */
    runtime_set runtimes;
    const char *temporary_folder;
};

/*
 * Takes over `blob`, and `fd`, which that may borrow, or which is -1. `outline` gets all that is
 * known of the whole log, and one empty version if it tells of any code.
 */
struct jit_index *jit_index_create(struct blob *blob, int fd, struct jit_index_options options,
                                   struct jit_log *outline);
/* Makes a log that is right for that one address. */
void jit_index_excerpt(const struct jit_index *index, uint64_t address, struct jit_log *log,
                       struct jit_entries *entries);
/* `index` may be NULL. */
void jit_index_destroy(struct jit_index *index);
