#include "analyzer/input/blob.h"

#include "common/file.h"
#include "common/sort.h"

#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

void blob_add_extent(struct blob *blob, int fd, uint64_t file_offset, uint64_t size_bytes)
{
    blob->fd = fd;
    if (size_bytes)
        vec_push(&blob->extents, (struct extent){blob->size_bytes, file_offset});
    blob->size_bytes += size_bytes;
}

struct blob blob_copy(const struct blob *blob)
{
    struct blob copy = {.size_bytes = blob->size_bytes,
                        .fd = blob->fd,
                        .path = blob->path ? must_strdup(blob->path) : NULL};
    if (blob->memory)
        copy.memory = memcpy(must_malloc(blob->size_bytes), blob->memory, blob->size_bytes);
    VEC_EACH (extent, &blob->extents)
        vec_push(&copy.extents, *extent);
    return copy;
}

static struct error *read_exactly(int fd, const char *name, void *bytes, size_t size,
                                  uint64_t offset)
{
    int64_t got = fd < 0 ? -1 : read_fully_at(fd, bytes, size, offset);
    if (got < 0)
        return error_errno("cannot read %s", name);
    return (size_t)got == size ? NULL
                               : error_new("%s shrank while it was being read; try again", name);
}

struct error *blob_read(const struct blob *blob, uint64_t offset, size_t size, void *bytes)
{
    if (!size)
        return NULL;
    if (offset > blob->size_bytes || size > blob->size_bytes - offset)
        return error_new("the file ends too early");
    if (blob->memory) {
        memcpy(bytes, blob->memory + offset, size);
        return NULL;
    }
    if (blob->path) {
        AUTO_CLOSE int fd = openat(blob->fd, blob->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
        return read_exactly(fd, blob->path, bytes, size, offset);
    }
    for (size_t next = vec_count_up_to(&blob->extents, offset), done = 0; done < size; next++) {
        const struct extent *extent = &blob->extents.items[next - 1];
        uint64_t end = next < blob->extents.count ? extent[1].offset : blob->size_bytes;
        size_t part = min_u64(size - done, end - (offset + done));
        TRY(read_exactly(blob->fd, "the recording", (char *)bytes + done, part,
                         extent->file_offset + offset + done - extent->offset));
        done += part;
    }
    return NULL;
}

struct error *blob_load_range(const struct blob *blob, uint64_t offset, uint64_t size,
                              struct buf *out)
{
    size = min_u64(size, blob->size_bytes - min_u64(offset, blob->size_bytes));
    TRY(blob_read(blob, offset, size, buf_room(out, size + 1)));
    out->size += size;
    return NULL;
}

struct error *blob_load(const struct blob *blob, uint64_t limit_bytes, struct buf *out)
{
    if (blob->size_bytes > limit_bytes)
        return error_new("it is larger than the limit of %" PRIu64 " MiB", limit_bytes / MIB);
    return blob_load_range(blob, 0, blob->size_bytes, out);
}

void blob_deinit(struct blob *blob)
{
    free(blob->memory);
    free(blob->path);
    vec_deinit(&blob->extents);
    *blob = (struct blob){0};
}

#define SPOOL_ADVICE "set TMPDIR to a directory with room"

struct error *spool_create(int *fd)
{
    const char *directory = getenv("TMPDIR");
    AUTO_FREE char *path =
        must_asprintf("%s/dotperf-XXXXXX", directory && *directory ? directory : "/tmp");
    *fd = mkostemp(path, O_CLOEXEC);
    if (*fd < 0)
        return error_advise(error_errno("cannot create %s", path), SPOOL_ADVICE);
    unlink(path);
    return NULL;
}

struct error *spool_write(int fd, struct buf *bytes)
{
    if (!write_fully(fd, bytes->data, bytes->size))
        return error_advise(error_errno("cannot write a temporary file"), SPOOL_ADVICE);
    bytes->size = 0;
    return NULL;
}
