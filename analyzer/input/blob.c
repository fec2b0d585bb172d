#include "analyzer/input/blob.h"

#include "common/file.h"
#include "common/sort.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>
#include <zstd.h>

void blob_add_extent(struct blob *blob, int fd, uint64_t file_offset, uint64_t size_bytes)
{
    blob->fd = fd;
    const struct extent *last = blob->extents.count ? vec_last(&blob->extents) : NULL;
    if (size_bytes && (!last || last->file_offset + blob->size_bytes - last->offset != file_offset))
        vec_push(&blob->extents, (struct extent){blob->size_bytes, file_offset});
    blob->size_bytes += size_bytes;
}

void blob_add_part(struct blob *blob, const struct blob *whole, uint64_t offset,
                   uint64_t size_bytes)
{
    uint64_t end =
        offset + min_u64(size_bytes, whole->size_bytes - min_u64(offset, whole->size_bytes));
    for (size_t next = vec_count_up_to(&whole->extents, offset); offset < end; next++) {
        const struct extent *extent = &whole->extents.items[next - 1];
        uint64_t stop = next < whole->extents.count ? min_u64(end, extent[1].offset) : end;
        blob_add_extent(blob, whole->fd, extent->file_offset + offset - extent->offset,
                        stop - offset);
        offset = stop;
    }
}

void blob_join(struct blob *blob, struct blob *part, uint64_t skipped_bytes)
{
    if (part->size_bytes <= skipped_bytes)
        return;
    vec_push(&blob->parts, (struct blob_part){blob->size_bytes, skipped_bytes, *part});
    blob->size_bytes += part->size_bytes - skipped_bytes;
    *part = (struct blob){0};
}

static const struct blob_part *part_at(const struct blob *blob, uint64_t offset)
{
    return &blob->parts.items[vec_count_up_to(&blob->parts, offset) - 1];
}

static uint64_t part_end(const struct blob_part *part)
{
    return part->offset + part->blob.size_bytes - part->skipped_bytes;
}

bool blob_starts_part(const struct blob *blob, uint64_t offset)
{
    return blob->parts.count && part_at(blob, offset)->offset == offset;
}

void blob_truncate(struct blob *blob, uint64_t size_bytes)
{
    uint64_t cut_bytes = blob->size_bytes - min_u64(blob->size_bytes, size_bytes);
    blob->cut_bytes += cut_bytes;
    blob->size_bytes -= cut_bytes;
}

struct blob blob_of_buf(struct buf *bytes)
{
    struct blob blob = {.size_bytes = bytes->size};
    blob.memory = buf_take(bytes);
    return blob;
}

struct blob blob_copy(const struct blob *blob)
{
    struct blob copy = {.size_bytes = blob->size_bytes,
                        .fd = blob->fd,
                        .cut_bytes = blob->cut_bytes,
                        .lacks_frames = blob->lacks_frames,
                        .path = blob->path ? must_strdup(blob->path) : NULL};
    if (blob->memory)
        copy.memory = memcpy(must_malloc(blob->size_bytes), blob->memory, blob->size_bytes);
    VEC_EACH (extent, &blob->extents)
        vec_push(&copy.extents, *extent);
    VEC_EACH (frame, &blob->frames)
        vec_push(&copy.frames, *frame);
    VEC_EACH (part, &blob->parts)
        vec_push(&copy.parts,
                 (struct blob_part){part->offset, part->skipped_bytes, blob_copy(&part->blob)});
    if (blob->stored) {
        copy.stored = must_malloc(sizeof(*copy.stored));
        *copy.stored = blob_copy(blob->stored);
    }
    return copy;
}

uint64_t blob_piece_end(const struct blob *blob, uint64_t offset, uint64_t usual_bytes)
{
    if (blob->parts.count && offset < blob->size_bytes) {
        const struct blob_part *part = part_at(blob, offset);
        uint64_t inner = offset - part->offset + part->skipped_bytes;
        return min_u64(offset + blob_piece_end(&part->blob, inner, usual_bytes) - inner,
                       part_end(part));
    }
    if (!blob->stored)
        return offset + usual_bytes;
    size_t next = vec_count_up_to(&blob->frames, offset);
    return next < blob->frames.count ? blob->frames.items[next].offset
                                     : max_u64(blob->size_bytes, offset + 1);
}

static struct error *read_frames(const struct blob *blob, uint64_t offset, size_t size, char *bytes)
{
    AUTO(buf_deinit) struct buf stored = {0}, whole = {0};
    for (size_t next = vec_count_up_to(&blob->frames, offset), done = 0; done < size; next++) {
        const struct blob_frame *frame = &blob->frames.items[next - 1];
        size_t frame_bytes =
            (next < blob->frames.count ? frame[1].offset : blob->size_bytes + blob->cut_bytes) -
            frame->offset;
        size_t skipped = offset + done - frame->offset,
               part = min_u64(size - done, frame_bytes - skipped);
        char *to = part == frame_bytes ? bytes + done : buf_room(&whole, frame_bytes);
        stored.size = 0;
        TRY(blob_load_range(blob->stored, frame->stored_offset, frame->stored_bytes, &stored));
        size_t result = ZSTD_decompress(to, frame_bytes, stored.data, stored.size);
        if (result != frame_bytes) {
            struct error *error =
                error_new("its compressed data is damaged (%s)", ZSTD_getErrorName(result));
            error->errnum = EBADMSG;
            return error;
        }
        if (part < frame_bytes)
            memcpy(bytes + done, to + skipped, part);
        done += part;
    }
    return NULL;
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

static struct error *read_parts(const struct blob *blob, uint64_t offset, size_t size, char *bytes)
{
    for (size_t done = 0, some; done < size; done += some) {
        const struct blob_part *part = part_at(blob, offset + done);
        some = min_u64(size - done, part_end(part) - (offset + done));
        struct error *error = blob_read(
            &part->blob, offset + done - part->offset + part->skipped_bytes, some, bytes + done);
        if (error && error->errnum == ENOENT)
            return error_advise(error,
                                "it was deleted meanwhile, so try again, or with a later --since");
        TRY(error);
    }
    return NULL;
}

struct error *blob_read(const struct blob *blob, uint64_t offset, size_t size, void *bytes)
{
    if (!size)
        return NULL;
    if (offset > blob->size_bytes || size > blob->size_bytes - offset)
        return error_new("the file ends too early");
    if (blob->parts.count)
        return read_parts(blob, offset, size, bytes);
    if (blob->stored)
        return read_frames(blob, offset, size, bytes);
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
    if (blob->lacks_frames)
        return error_new("it is cut off or damaged");
    return blob_load_range(blob, 0, blob->size_bytes, out);
}

void blob_deinit(struct blob *blob)
{
    if (blob->stored)
        blob_deinit(blob->stored);
    free(blob->stored);
    vec_deinit(&blob->frames);
    VEC_EACH (part, &blob->parts)
        blob_deinit(&part->blob);
    vec_deinit(&blob->parts);
    free(blob->memory);
    free(blob->path);
    vec_deinit(&blob->extents);
    *blob = (struct blob){0};
}
