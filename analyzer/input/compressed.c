#include "analyzer/input/compressed.h"

#include "analyzer/input/inflate.h"
#include "common/cursor.h"
#include "format/layout.h"

#include <fcntl.h>
#include <zstd.h>

#define STEP_BYTES (256 * KIB)

enum { MAX_HEADER_BYTES = 32, BLOCK_RLE = 1, BLOCK_RESERVED = 3, MAX_RESYNCHRONIZATIONS = 64 };

struct frame_span {
    enum { FRAME_WHOLE, FRAME_BAD, FRAME_FOREIGN } state;
    uint64_t end, content_bytes;
};

/* libzstd finds a frame's end only with all of it in memory. RFC 8878 says how to hop over it. */
static struct error *hop_over_frame(const struct blob *stored, uint64_t begin, struct buf *bytes,
                                    struct frame_span *frame)
{
    *frame = (struct frame_span){FRAME_BAD, begin, 0};
    bytes->size = 0;
    TRY(blob_load_range(stored, begin, MAX_HEADER_BYTES, bytes));
    struct cursor header = cursor_over(bytes->data, bytes->size, HOST_IS_BIG_ENDIAN);
    uint32_t magic = cursor_u32(&header);
    if ((magic & ZSTD_MAGIC_SKIPPABLE_MASK) == ZSTD_MAGIC_SKIPPABLE_START) {
        frame->end = begin + 8 + cursor_u32(&header);
        frame->state = frame->end <= stored->size_bytes ? FRAME_WHOLE : FRAME_BAD;
        return NULL;
    }
    frame->content_bytes = ZSTD_getFrameContentSize(bytes->data, bytes->size);
    if (frame->content_bytes > MAX_FRAME_BYTES) {
        frame->state =
            frame->content_bytes == ZSTD_CONTENTSIZE_ERROR || begin ? FRAME_BAD : FRAME_FOREIGN;
        return NULL;
    }
    uint32_t flags = cursor_u8(&header), is_single = flags >> 5 & 1;
    uint64_t at = begin + 5 + !is_single + (1U << (flags & 3) >> 1) +
                  (flags >> 6 ? 1U << (flags >> 6) : is_single);
    uint64_t limit = min_u64(stored->size_bytes, at + ZSTD_compressBound(frame->content_bytes));
    for (uint32_t block = 0; !(block & 1);) {
        uint8_t word[4] = {0};
        if (at + 3 > limit)
            return NULL;
        if (at + 3 <= begin + bytes->size)
            memcpy(word, bytes->data + (at - begin), 3);
        else
            TRY(blob_read(stored, at, 3, word));
        block = load_u32(word, HOST_IS_BIG_ENDIAN);
        if (!block || (block >> 1 & 3) == BLOCK_RESERVED)
            return NULL;
        at += 3 + ((block >> 1 & 3) == BLOCK_RLE ? 1 : block >> 3);
    }
    frame->end = at + (flags & 4);
    /* An empty frame is never read, so it is checked here. */
    bool is_sound =
        frame->content_bytes || (frame->end - begin <= bytes->size &&
                                 !ZSTD_decompress(NULL, 0, bytes->data, frame->end - begin));
    frame->state = is_sound && frame->end <= stored->size_bytes ? FRAME_WHOLE : FRAME_BAD;
    return NULL;
}

/* Moves `at` to the next frame's magic number, or to the end. */
static struct error *resynchronize(const struct blob *stored, uint64_t *at, struct buf *bytes)
{
    const uint32_t magic = htole32(ZSTD_MAGICNUMBER);
    for (++*at; *at < stored->size_bytes; *at += STEP_BYTES) {
        bytes->size = 0;
        TRY(blob_load_range(stored, *at, STEP_BYTES + sizeof(magic) - 1, bytes));
        const char *found = memmem(bytes->data, bytes->size, &magic, sizeof(magic));
        if (found) {
            *at += (uint64_t)(found - bytes->data);
            break;
        }
    }
    return NULL;
}

static struct error *index_frames(struct blob *blob, bool *is_foreign)
{
    /* A blob with a path opens it for each read, and there is a read for each frame. */
    const struct blob *stored = blob->stored;
    AUTO_CLOSE int fd =
        stored->path ? openat(stored->fd, stored->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;
    AUTO(blob_deinit) struct blob opened = {0};
    if (fd >= 0) {
        blob_add_extent(&opened, fd, 0, stored->size_bytes);
        stored = &opened;
    }
    AUTO(buf_deinit) struct buf bytes = {0};
    for (uint64_t at = 0, failures = 0;
         at < stored->size_bytes && failures < MAX_RESYNCHRONIZATIONS;) {
        struct frame_span frame;
        TRY(hop_over_frame(stored, at, &bytes, &frame));
        *is_foreign = frame.state == FRAME_FOREIGN;
        if (*is_foreign)
            break;
        if (frame.state == FRAME_BAD) {
            blob->lacks_frames = true;
            failures++;
            TRY(resynchronize(stored, &at, &bytes));
            continue;
        }
        if (frame.content_bytes)
            vec_push(&blob->frames, (struct blob_frame){blob->size_bytes, at, frame.end - at});
        blob->size_bytes += frame.content_bytes;
        at = frame.end;
    }
    return NULL;
}

struct error *blob_decompress(struct blob *blob, struct spool *spool)
{
    struct blob *stored = must_malloc(sizeof(*stored));
    *stored = *blob;
    *blob = (struct blob){.stored = stored};
    bool is_foreign = false;
    TRY(index_frames(blob, &is_foreign));
    if (!is_foreign)
        return NULL;
    AUTO(blob_deinit) struct blob compressed = *blob;
    *blob = (struct blob){0};
    const char *problem;
    TRY(inflate_blob(&(struct environment){0}, compressed.stored, spool, blob, &problem));
    blob->lacks_frames = problem != NULL;
    return NULL;
}
