/* Writing the X.zst form of a file: independent, checksummed zstd frames that state their size. */
#pragma once

#include "common/buf.h"

#include <zstd.h>

/* For one thread at a time. Set `level` in a zeroed one. */
struct compressor {
    int level;
    ZSTD_CCtx *context;
};

/* Appends one frame. */
void compress_frame(struct compressor *compressor, const void *bytes, size_t size, struct buf *out);
/*
 * How many of the bytes the next frame of a .trace file takes: whole records, up to `frame_bytes`
 * but at least one. Bytes that are no records are cut anywhere.
 */
size_t whole_records_bytes(const void *bytes, size_t size, bool swapped, size_t frame_bytes);
/* A time-ordered reader holds a few frames of every CPU at once. */
size_t frame_bytes_for(size_t cpu_count);
void compressor_deinit(struct compressor *compressor);
