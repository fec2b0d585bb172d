/*
 * A recording's files by name, whether a directory holds them or they are pieces of one file. Once
 * it is filled, any number of threads may use it.
 */
#pragma once

#include "analyzer/input/spool.h"
#include "common/intern.h"

struct store {
    int dir_fd;          /* borrowed; -1 if the files are `pieces` */
    struct intern names; /* of the pieces */
    VEC(struct blob) pieces;
    char *prefix;           /* of the pieces' names: the folder that is the recording */
    struct intern withheld; /* names of files that are known not to be whole */
    struct spool *spool;    /* borrowed */
};

struct store *store_create(int dir_fd, struct spool *spool);
/* The piece of that name, which is empty if it is new. Valid until the next call. */
struct blob *store_piece(struct store *store, const char *name, size_t name_bytes);
/* Takes over `blob`, in place of any piece of that name. */
void store_put(struct store *store, const char *name, struct blob blob);
void store_destroy(struct store *store);

/* X, or the contents of X.zst. A file that is not there gives an error whose errnum is ENOENT. */
MUST_CHECK struct error *store_find(const struct store *store, const char *name, struct blob *blob);
/* The bytes under exactly that name. */
MUST_CHECK struct error *store_find_stored(const struct store *store, const char *name,
                                           struct blob *blob);
bool store_has(const struct store *store, const char *name);
/* Appends a whole file. */
MUST_CHECK struct error *store_load(const struct store *store, const char *name,
                                    uint64_t limit_bytes, struct buf *out);
/* Appends what there is of a file, even if it is withheld. */
MUST_CHECK struct error *store_load_remains(const struct store *store, const char *name,
                                            uint64_t limit_bytes, struct buf *out);
/* Appends the names at the top, in order, without any .zst. */
void store_list(const struct store *store, string_vec *names);
