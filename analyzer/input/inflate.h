/*
 * Decoding a whole gzip, xz or zstd file into the spool. libarchive could, but it drops its last
 * buffer when a file is cut off, and refuses zstd's long windows.
 */
#pragma once

#include "analyzer/input/spool.h"
#include "common/environment.h"

/* Whether `stored` begins as one of these. */
bool inflate_knows(const struct blob *stored);
/*
 * Fills an empty `plain` with every byte that can be decoded. If that is not all, `*problem` says
 * why, in text that is never freed; otherwise it is NULL.
 */
MUST_CHECK struct error *inflate_blob(const struct environment *environment,
                                      const struct blob *stored, struct spool *spool,
                                      struct blob *plain, const char **problem);

/* The most that so many compressed bytes may be unpacked to. */
uint64_t inflation_limit(uint64_t stored_bytes);
MUST_CHECK struct error *inflation_error(uint64_t stored_bytes);
