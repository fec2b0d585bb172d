/* Temporary files that have no name. */
#pragma once

#include "analyzer/input/blob.h"

#include <pthread.h>

/* One file that any number of threads append to. A zeroed one is empty, and has no file yet. */
struct spool {
    const char *directory; /* NULL: /tmp */
    bool is_beside_output; /* which tells what to advise; otherwise `directory` is $TMPDIR */
    pthread_mutex_t lock;
    bool is_open;
    int fd;
    uint64_t size_bytes;
};

/* Adds the bytes to the end of `blob`, all of which must be in this spool. */
MUST_CHECK struct error *spool_append(struct spool *spool, const void *bytes, size_t size,
                                      struct blob *blob);
void spool_deinit(struct spool *spool);

/* A file for one writer, in $TMPDIR, whose value may be NULL. */
MUST_CHECK struct error *spool_create(const char *directory, int *fd);
/* Writes and empties `bytes`. */
MUST_CHECK struct error *spool_write(int fd, struct buf *bytes);
