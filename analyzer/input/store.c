#include "analyzer/input/store.h"

#include "common/file.h"

#include <errno.h>
#include <unistd.h>

struct directory_store {
    struct store store;
    int fd;
};

static struct error *find_in_directory(const struct store *store, const char *name,
                                       struct blob *blob)
{
    int dir_fd = ((const struct directory_store *)store)->fd;
    struct stat status;
    AUTO_CLOSE int fd = file_open_regular(dir_fd, name, &status);
    if (fd < 0)
        return errno == EMEDIUMTYPE ? error_new("it is not a regular file")
                                    : error_errno("cannot open it");
    *blob = (struct blob){
        .size_bytes = (uint64_t)status.st_size, .fd = dir_fd, .path = must_strdup(name)};
    return NULL;
}

static void destroy_directory(struct store *store)
{
    free(store);
}

struct store *directory_store_create(int dir_fd)
{
    struct directory_store *directory = must_malloc(sizeof(*directory));
    *directory = (struct directory_store){{find_in_directory, destroy_directory}, dir_fd};
    return &directory->store;
}

struct error *store_load(const struct store *store, const char *name, uint64_t limit_bytes,
                         struct buf *out)
{
    AUTO(blob_deinit) struct blob blob = {0};
    struct error *error = store->find(store, name, &blob);
    return error_context(error ? error : blob_load(&blob, limit_bytes, out), "%s", name);
}
