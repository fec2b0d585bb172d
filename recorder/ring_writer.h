/* Writing what a ring holds to a file of a sink. */
#pragma once

#include "format/compress.h"
#include "recorder/ring.h"
#include "recorder/sink.h"

/* A thread's own room for compressing. Set the level and `frame_bytes` in a zeroed one. */
struct ring_scratch {
    struct compressor compressor;
    size_t frame_bytes;
    struct buf joined, packed;
};

/* Writes the bytes up to `head` straight from the ring, and releases them. */
MUST_CHECK struct error *ring_drain(struct ring *ring, uint64_t head, struct sink_file *file,
                                    struct ring_scratch *scratch);
/* Appends whole records to a file, as one frame if it is compressed. */
MUST_CHECK struct error *write_records(struct sink_file *file, struct ring_span span,
                                       struct ring_scratch *scratch);
void ring_scratch_deinit(struct ring_scratch *scratch);
