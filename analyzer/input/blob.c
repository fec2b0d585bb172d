#include "analyzer/input/blob.h"

#include "common/file.h"

#include <fcntl.h>
#include <inttypes.h>

struct error *blob_read(const struct blob *blob, uint64_t offset, size_t size, void *bytes)
{
    if (!size)
        return NULL;
    AUTO_CLOSE int fd = openat(blob->fd, blob->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    int64_t got = fd < 0 ? -1 : read_fully_at(fd, bytes, size, offset);
    if (got < 0)
        return error_errno("cannot read %s", blob->path);
    return (size_t)got == size
               ? NULL
               : error_new("%s shrank while it was being read; try again", blob->path);
}

struct error *blob_load(const struct blob *blob, uint64_t limit_bytes, struct buf *out)
{
    if (blob->size_bytes > limit_bytes)
        return error_new("it is larger than the limit of %" PRIu64 " MiB", limit_bytes / MIB);
    TRY(blob_read(blob, 0, blob->size_bytes, buf_room(out, blob->size_bytes + 1)));
    out->size += blob->size_bytes;
    return NULL;
}

void blob_deinit(struct blob *blob)
{
    free(blob->path);
    *blob = (struct blob){0};
}
