/*
 * What a rotating recorder's folder holds: the size of its segments, which of them are still to be
 * shipped, and the deleting of the oldest. For the main thread only.
 */
#pragma once

#include "format/segments.h"
#include "recorder/options.h"
#include "recorder/sink.h"

struct held_segment {
    struct segment id;
    uint64_t own_bytes; /* without the files that segments may share */
    bool is_unshipped, is_open;
};

/* It counts until the newest segment that has it is gone. */
struct shared_file {
    uint64_t inode, size_bytes, last_number;
};

struct retention {
    const struct record_options *options;
    struct sink *folder;
    struct folder_counts counts;
    VEC(struct held_segment) segments; /* oldest first */
    VEC(struct shared_file) files;     /* by inode */
    uint64_t other_bytes;              /* what is in no segment */
    uint64_t measured_record_bytes, measure_at_ns;
    bool has_warned;
};

/* Takes over what earlier recorders left, and makes room. */
MUST_CHECK struct error *retention_init(struct retention *retention,
                                        const struct record_options *options, struct sink *folder);
/* Call it just before the segment gets its name. */
MUST_CHECK struct error *retention_open(struct retention *retention, const struct segment *id);
void retention_close(struct retention *retention, uint64_t number);
/* Deletes what is over the limits. The newest segment has `record_bytes` in its traces. */
MUST_CHECK struct error *retention_enforce(struct retention *retention, uint64_t record_bytes);

/* NULL if it is gone. */
struct held_segment *retention_find(const struct retention *retention, uint64_t number);
/* The oldest closed one with a higher number, or NULL. */
struct held_segment *retention_next_unshipped(const struct retention *retention, uint64_t after);
/* The command may have moved the segment away. */
void retention_note_shipped(struct retention *retention, uint64_t number);
void retention_deinit(struct retention *retention);
