#include "analyzer/input/store.h"

#include "analyzer/input/compressed.h"
#include "analyzer/input/inflate.h"
#include "common/file.h"
#include "common/text.h"
#include "format/layout.h"

#include <errno.h>

struct store *store_create(int dir_fd, struct spool *spool)
{
    struct store *store = must_malloc(sizeof(*store));
    *store = (struct store){.dir_fd = dir_fd, .prefix = must_strdup(""), .spool = spool};
    return store;
}

struct blob *store_piece(struct store *store, const char *name, size_t name_bytes)
{
    uint32_t id = intern_bytes(&store->names, name, name_bytes);
    vec_extend(&store->pieces, id + 1);
    return &store->pieces.items[id];
}

void store_put(struct store *store, const char *name, struct blob blob)
{
    struct blob *piece = store_piece(store, name, strlen(name));
    blob_deinit(piece);
    *piece = blob;
}

void store_destroy(struct store *store)
{
    if (!store)
        return;
    VEC_EACH (piece, &store->pieces)
        blob_deinit(piece);
    vec_deinit(&store->pieces);
    intern_deinit(&store->names);
    intern_deinit(&store->withheld);
    free(store->prefix);
    free(store);
}

struct error *store_find_stored(const struct store *store, const char *name, struct blob *blob)
{
    AUTO_FREE char *full = must_asprintf("%s%s", store->prefix, name);
    uint32_t id = intern_find_bytes(&store->names, full, strlen(full));
    errno = ENOENT;
    if (intern_find_bytes(&store->withheld, name, strlen(name)) != NO_ID ||
        (store->dir_fd < 0 && id == NO_ID))
        return error_errno("cannot open it");
    if (store->dir_fd < 0) {
        *blob = blob_copy(&store->pieces.items[id]);
        return NULL;
    }
    struct stat status;
    AUTO_CLOSE int fd = file_open_regular(store->dir_fd, name, &status);
    if (fd < 0)
        return errno == EMEDIUMTYPE ? error_new("it is not a regular file")
                                    : error_errno("cannot open it");
    *blob = (struct blob){
        .size_bytes = (uint64_t)status.st_size, .fd = store->dir_fd, .path = must_strdup(name)};
    return NULL;
}

static struct error *find_either(const struct store *store, const char *name, struct blob *blob,
                                 bool *is_compressed)
{
    struct error *error = store_find_stored(store, name, blob);
    *is_compressed = error && error->errnum == ENOENT;
    if (!*is_compressed)
        return error;
    error_free(error);
    AUTO_FREE char *compressed = must_asprintf("%s" COMPRESSED_SUFFIX, name);
    return store_find_stored(store, compressed, blob);
}

struct error *store_find(const struct store *store, const char *name, struct blob *blob)
{
    bool is_compressed;
    TRY(find_either(store, name, blob, &is_compressed));
    if (!is_compressed)
        return NULL;
    uint64_t stored_bytes = blob->size_bytes;
    struct error *error = blob_decompress(blob, store->spool);
    /* Samples are only passed through, so there is no harm in many. */
    if (!error && blob->size_bytes > inflation_limit(stored_bytes) &&
        !text_ends_with(name, FILE_RAW))
        error = inflation_error(stored_bytes);
    if (error)
        blob_deinit(blob);
    return error;
}

bool store_has(const struct store *store, const char *name)
{
    AUTO(blob_deinit) struct blob blob = {0};
    bool is_compressed;
    struct error *error = find_either(store, name, &blob, &is_compressed);
    bool is_there = !error || error->errnum != ENOENT;
    error_free(error);
    return is_there;
}

struct error *store_load(const struct store *store, const char *name, uint64_t limit_bytes,
                         struct buf *out)
{
    AUTO(blob_deinit) struct blob blob = {0};
    struct error *error = store_find(store, name, &blob);
    return error_context(error ? error : blob_load(&blob, limit_bytes, out), "%s", name);
}

struct error *store_load_remains(const struct store *store, const char *name, uint64_t limit_bytes,
                                 struct buf *out)
{
    struct store unguarded = *store;
    unguarded.withheld = (struct intern){0};
    return store_load(&unguarded, name, limit_bytes, out);
}

void store_list(const struct store *store, string_vec *names)
{
    if (store->dir_fd >= 0)
        directory_list(store->dir_fd, ".", names);
    for (uint32_t id = 0; id < intern_count(&store->names); id++) {
        const char *name = intern_text(&store->names, id);
        if (text_starts_with(name, store->prefix) && !strchr(name + strlen(store->prefix), '/'))
            vec_push(names, must_strdup(name + strlen(store->prefix)));
    }
    VEC_EACH (name, names)
        if (text_ends_with(*name, COMPRESSED_SUFFIX))
            (*name)[strlen(*name) - strlen(COMPRESSED_SUFFIX)] = '\0';
    vec_sort(names, compare_names);
}
