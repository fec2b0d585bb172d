/* A recording's files by name, whatever holds them. Any number of threads may use one. */
#pragma once

#include "analyzer/input/blob.h"

struct store {
    /* A file that is not there gives an error whose errnum is ENOENT. */
    struct error *(*find)(const struct store *store, const char *name, struct blob *blob);
    void (*destroy)(struct store *store);
};

/* Borrows `dir_fd`. */
struct store *directory_store_create(int dir_fd);

/* Appends a whole file. */
MUST_CHECK struct error *store_load(const struct store *store, const char *name,
                                    uint64_t limit_bytes, struct buf *out);
