/*
 * Writes objects/index: looks at each mapped file for which the kernel gave no build-id, once,
 * and again only if it is mapped after it may have changed. One thread at a time may use it.
 */
#pragma once

#include "format/object_index.h"
#include "recorder/clock.h"
#include "recorder/sink.h"

struct known_file {
    struct file_identity identity;
    uint64_t checked_ns; /* when we last looked */
    uint64_t ctime_ns;
};

struct identifier {
    const struct record_clock *clock;
    struct intern files;
    VEC(struct known_file) known;
    struct buf lines; /* not written yet */
    struct sink_file file;
};

MUST_CHECK struct error *identifier_init(struct identifier *identifier, struct sink *sink,
                                         const struct record_clock *clock);
/* For a mapping that /proc shows now. Returns the file's build-id, if it has one. */
struct build_id identify_existing_map(struct identifier *identifier, const struct map_record *map);
/* For a mapping that the kernel reported at `time_ns`. */
void identify_new_map(struct identifier *identifier, const struct map_record *map,
                      uint64_t time_ns);
MUST_CHECK struct error *identifier_flush(struct identifier *identifier);
void identifier_deinit(struct identifier *identifier);
