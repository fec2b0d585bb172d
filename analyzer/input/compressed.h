/* Opening the X.zst form of a file. */
#pragma once

#include "analyzer/input/spool.h"

/*
 * Replaces a blob of zstd frames by one of their contents. Frames that are small and state their
 * size are decoded when they are read. Anything else, as `zstd FILE` writes, is decoded now, into
 * the spool.
 */
MUST_CHECK struct error *blob_decompress(struct blob *blob, struct spool *spool);
