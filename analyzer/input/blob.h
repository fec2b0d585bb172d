/*
 * The bytes of one file of a recording, wherever they are. A blob holds no descriptor of its own
 * and maps nothing, so there may be thousands, and a file that shrinks gives an error, not SIGBUS.
 * Any number of threads may read one.
 */
#pragma once

#include "common/buf.h"
#include "common/error.h"

/* A zeroed one is empty. */
struct blob {
    uint64_t size_bytes; /* when it was found; what is appended later is not seen */
    int fd;              /* borrowed: the directory that holds `path` */
    char *path;
};

MUST_CHECK struct error *blob_read(const struct blob *blob, uint64_t offset, size_t size,
                                   void *bytes);
/* Appends all of it. */
MUST_CHECK struct error *blob_load(const struct blob *blob, uint64_t limit_bytes, struct buf *out);
void blob_deinit(struct blob *blob);
