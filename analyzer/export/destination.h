/* A file that an export or an archive goes to. It appears whole, with mode 0600, or not at all. */
#pragma once

#include "common/buf.h"
#include "common/place.h"

/* A zeroed one is closed. */
struct destination {
    const char *name;
    struct place place;
    const char *path; /* NULL where it is written directly: a pipe or a device */
    char *temporary_name;
    int fd;
    uint64_t size_bytes;
};

/* Call destination_close() even if it fails. */
MUST_CHECK struct error *destination_open(struct destination *destination, const char *name);
MUST_CHECK struct error *destination_write(struct destination *destination, const void *bytes,
                                           size_t size);
/* Only for a destination that has a `path`. */
MUST_CHECK struct error *destination_rewrite_start(struct destination *destination,
                                                   const struct buf *bytes);
MUST_CHECK struct error *destination_commit(struct destination *destination);
/* Removes what was not committed. */
void destination_close(struct destination *destination);
