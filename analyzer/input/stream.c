#include "analyzer/input/stream.h"

#include <errno.h>

/* Fits in a core's own cache, so the kernel's copy leaves the records where we read them. */
#define WINDOW_BYTES (192 * KIB)

void reader_seek(struct reader *reader, const struct stream *stream, struct span span)
{
    size_t window_bytes = reader->window ? reader->window_bytes : WINDOW_BYTES;
    uint8_t *window = reader->window ? reader->window : must_malloc(WINDOW_BYTES);
    *reader = (struct reader){.at = window,
                              .limit = window,
                              .swapped = stream->swapped,
                              .is_unaligned = stream->is_unaligned,
                              .stream = stream,
                              .unread = span,
                              .window = window,
                              .window_bytes = window_bytes};
}

bool reader_refill(struct reader *reader)
{
    size_t kept = (size_t)(reader->limit - reader->at);
    const struct blob *blob = &reader->stream->blob;
    size_t size = min_u64(blob_piece_end(blob, reader->unread.begin, WINDOW_BYTES - kept),
                          reader->unread.end) -
                  reader->unread.begin;
    if (kept >= RECORD_HEADER_BYTES &&
        !record_is_plausible(record_at(reader->at, reader->swapped), reader->is_unaligned)) {
        reader->end = READER_DAMAGED;
        return false;
    }
    if (!size) {
        reader->end = kept ? READER_TORN : READER_AT_END;
        return false;
    }
    memmove(reader->window, reader->at, kept);
    if (kept + size > reader->window_bytes) {
        reader->window_bytes = kept + size;
        reader->window = must_reallocarray(reader->window, reader->window_bytes, 1);
    }
    reader->at = reader->window;
    reader->limit = reader->window + kept;
    struct error *error = blob_read(blob, reader->unread.begin, size, reader->window + kept);
    if (error) {
        reader->end = error->errnum == EBADMSG ? READER_DAMAGED : READER_FAILED;
        reader->error = reader->end == READER_FAILED ? error : NULL;
        error_free(reader->error ? NULL : error);
        return false;
    }
    reader->unread.begin += size;
    reader->limit += size;
    return true;
}

void reader_deinit(struct reader *reader)
{
    free(reader->window);
    *reader = (struct reader){0};
}

void stream_hint_boundary(struct stream *stream, uint64_t offset)
{
    if (!stream->chunks.count)
        vec_push(&stream->chunks, (struct span){0, stream->blob.size_bytes});
    struct span *last = vec_last(&stream->chunks);
    /* Reading resumes at a chunk, so damage in one segment must not cost the next. */
    uint64_t least_bytes = blob_starts_part(&stream->blob, offset) ? 1 : CHUNK_BYTES;
    if (offset >= last->begin + least_bytes && offset < last->end) {
        last->end = offset;
        vec_push(&stream->chunks, (struct span){offset, stream->blob.size_bytes});
    }
}

/* Adds chunks for the whole records from `begin` on, and returns where they end. */
static uint64_t walk(struct stream *stream, struct reader *reader, uint64_t begin)
{
    reader_seek(reader, stream, (struct span){begin, stream->blob.size_bytes});
    struct record record;
    for (bool has_more = true; has_more;) {
        has_more = reader_next(reader, &record);
        uint64_t end = reader_offset(reader);
        if (has_more ? end - begin >= CHUNK_BYTES : end > begin) {
            vec_push(&stream->chunks, (struct span){begin, end});
            begin = end;
        }
    }
    return begin;
}

void stream_skip(struct stream *stream, struct span span)
{
    if (stream->skipped.count && vec_last(&stream->skipped)->end == span.begin)
        vec_last(&stream->skipped)->end = span.end;
    else if (span.begin < span.end)
        vec_push(&stream->skipped, span);
}

struct error *stream_verify(struct stream *stream)
{
    AUTO_FREE struct span *hints = stream->chunks.items;
    size_t hint_count = stream->chunks.count, hint = 0;
    memset(&stream->chunks, 0, sizeof(stream->chunks));
    stream->is_verified = true;
    AUTO(reader_deinit) struct reader reader = {0};
    for (uint64_t at = 0; at < stream->blob.size_bytes;) {
        uint64_t end = walk(stream, &reader, at);
        TRY(reader.error);
        while (hint < hint_count && hints[hint].begin <= end)
            hint++;
        at = hint < hint_count ? hints[hint].begin : stream->blob.size_bytes;
        if (stream->blob.stored && stream->kind == STREAM_SAMPLES)
            at = min_u64(at, blob_piece_end(&stream->blob, end, 0));
        stream_skip(stream, (struct span){end, at});
        stream->ends_in_torn_record = reader.end == READER_TORN;
    }
    return NULL;
}

void stream_deinit(struct stream *stream)
{
    free(stream->label);
    blob_deinit(&stream->blob);
    vec_deinit(&stream->chunks);
    vec_deinit(&stream->skipped);
}
