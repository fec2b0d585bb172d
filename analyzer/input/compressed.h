/* Opening the X.zst form of a file. */
#pragma once

#include "analyzer/input/spool.h"

/*
 * Replaces a blob of zstd frames by one of their contents. Frames that are small and state their
 * size are decoded when they are read. Anything else, as `zstd FILE` writes, is decoded now, into
 * the spool.
 */
MUST_CHECK struct error *blob_decompress(struct blob *blob, struct spool *spool);

/* The most that so many compressed bytes may be unpacked to. */
uint64_t inflation_limit(uint64_t stored_bytes);
MUST_CHECK struct error *inflation_error(uint64_t stored_bytes);
