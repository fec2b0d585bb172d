/*
 * Finds the records of a perf.data in parallel. Nothing marks where one starts, so each job guesses
 * a start in its segment and walks from there. A guess is kept only if the segment before it ended
 * exactly there; otherwise that segment is walked again. So a wrong guess costs time, never truth.
 */
#include "analyzer/input/perf_data.h"

#include "common/parallel.h"

#include <ctype.h>

#define SEGMENT_BYTES (4 * MIB)
#define GUESS_BYTES (128 * KIB) /* two of the largest records */

enum { CONVINCING_RECORDS = 8, LAST_KERNEL_TYPE = 31 };

struct segment {
    struct span walked; /* from a record's start to the first start at or after the segment's end */
    VEC(struct span) chunks, skipped;
    bool ends_in_torn_record;
    struct perf_extract extract;
};

struct indexer {
    const struct stream *stream;
    struct span data;
    struct segment *segments;
    struct reader *readers; /* by worker */
};

static void segment_deinit(struct segment *segment)
{
    vec_deinit(&segment->chunks);
    vec_deinit(&segment->skipped);
    buf_deinit(&segment->extract.sideband);
    buf_deinit(&segment->extract.metadata);
    *segment = (struct segment){0};
}

/* Whether records seem to start at `at`: several in a row, or as many as there is room for. */
static bool is_convincing(const struct buf *bytes, size_t at, bool swapped, bool reaches_end)
{
    for (int count = 0; count < CONVINCING_RECORDS; count++) {
        if (at + RECORD_HEADER_BYTES > bytes->size)
            return reaches_end ? at == bytes->size || count > 2 : count > 1;
        struct record record = record_at((const uint8_t *)bytes->data + at, swapped);
        bool is_known =
            record.type - 1 < LAST_KERNEL_TYPE ||
            (record.type >= RECORD_FIRST_TOOL_TYPE && record.type <= RECORD_LAST_TOOL_TYPE);
        if (!is_known ||
            record.size < (record.type < RECORD_FIRST_TOOL_TYPE ? 16 : RECORD_HEADER_BYTES))
            return false;
        at += record.size;
    }
    return true;
}

/* The first likely start in [from, limit), in steps of `step`; else `limit`. */
static struct error *find_start(const struct indexer *indexer, uint64_t from, uint64_t limit,
                                size_t step, uint64_t *start)
{
    AUTO(buf_deinit) struct buf bytes = {0};
    for (; from < limit; from += GUESS_BYTES / 2) {
        bytes.size = 0;
        TRY(blob_load_range(&indexer->stream->blob, from,
                            min_u64(GUESS_BYTES + GUESS_BYTES / 2, indexer->data.end - from),
                            &bytes));
        for (size_t at = 0; at < min_u64(GUESS_BYTES / 2, limit - from); at += step) {
            *start = from + at;
            if (is_convincing(&bytes, at, indexer->stream->swapped,
                              from + bytes.size == indexer->data.end))
                return NULL;
        }
    }
    *start = limit;
    return NULL;
}

/* Copies what is wanted of a record that is no sample. Returns the size of its outside payload. */
static uint64_t extract_record(struct perf_extract *extract, struct record record, bool swapped)
{
    struct cursor body =
        cursor_over(record.bytes + RECORD_HEADER_BYTES, record.size - RECORD_HEADER_BYTES, swapped);
    switch (record.type) {
    case PERF_RECORD_MMAP:
    case PERF_RECORD_MMAP2:
    case PERF_RECORD_COMM:
    case PERF_RECORD_FORK:
    case PERF_RECORD_KSYMBOL:
    case PERF_RECORD_CGROUP:
        buf_add(&extract->sideband, record.bytes, record.size);
        return 0;
    case RECORD_ATTR:
    case RECORD_BUILD_ID:
    case RECORD_EVENT_UPDATE:
    case RECORD_FEATURE:
    case RECORD_TRACING_DATA:
        buf_add(&extract->metadata, record.bytes, record.size);
        return record.type == RECORD_TRACING_DATA ? perf_take_outside_bytes(&body) : 0;
    case RECORD_AUXTRACE:
        return cursor_u64(&body);
    default:
        extract->has_compressed |=
            record.type == RECORD_COMPRESSED || record.type == RECORD_COMPRESSED2;
        extract->has_deferred |= record.type == RECORD_DEFERRED_CALLCHAIN;
        return 0;
    }
}

static void add_chunk(struct segment *segment, uint64_t begin, uint64_t end)
{
    if (end > begin)
        vec_push(&segment->chunks, (struct span){begin, end});
}

/* Steps over the payload at `*at`. */
static struct error *pass_payload(const struct indexer *indexer, struct segment *segment,
                                  uint32_t type, uint64_t size, uint64_t *at)
{
    uint64_t present = min_u64(size, indexer->data.end - *at);
    if (present < size) {
        vec_push(&segment->skipped, (struct span){*at, indexer->data.end});
        segment->ends_in_torn_record = true;
    }
    if (type == RECORD_AUXTRACE)
        segment->extract.aux_bytes += present;
    else
        TRY(blob_load_range(&indexer->stream->blob, *at, min_u64(present, MAX_TABLE_BYTES),
                            &segment->extract.metadata));
    *at += present;
    return NULL;
}

/* Walks until `limit`, an outside payload or trouble, and moves `*at` on to where walking can
 * resume. */
static struct error *walk_run(const struct indexer *indexer, struct reader *reader,
                              struct segment *segment, uint64_t limit, uint64_t *at)
{
    uint64_t begin = *at, payload_bytes = 0;
    struct record record = {0};
    reader_seek(reader, indexer->stream, (struct span){begin, indexer->data.end});
    while (!payload_bytes && *at < limit && reader_next(reader, &record)) {
        if (record.type != PERF_RECORD_SAMPLE)
            payload_bytes = extract_record(&segment->extract, record, reader->swapped);
        *at = reader_offset(reader);
        if (*at - begin >= CHUNK_BYTES) {
            add_chunk(segment, begin, *at);
            begin = *at;
        }
    }
    TRY(reader->error);
    add_chunk(segment, begin, *at);
    if (payload_bytes)
        return pass_payload(indexer, segment, record.type, payload_bytes, at);
    if (reader->end == READER_AT_END)
        return NULL;
    begin = *at;
    *at = indexer->data.end;
    if (reader->end == READER_DAMAGED)
        TRY(find_start(indexer, begin + 1, limit, 1, at));
    vec_push(&segment->skipped, (struct span){begin, *at});
    segment->ends_in_torn_record = reader->end == READER_TORN;
    return NULL;
}

static uint64_t segment_start(const struct indexer *indexer, size_t index)
{
    return min_u64(indexer->data.begin + index * SEGMENT_BYTES, indexer->data.end);
}

static struct error *walk_segment(const struct indexer *indexer, size_t index, size_t worker,
                                  uint64_t from)
{
    struct segment *segment = &indexer->segments[index];
    uint64_t limit = segment_start(indexer, index + 1);
    segment_deinit(segment);
    segment->walked = (struct span){from, from};
    while (segment->walked.end < limit)
        TRY(walk_run(indexer, &indexer->readers[worker], segment, limit, &segment->walked.end));
    return NULL;
}

static struct error *guess_and_walk(void *argument, size_t index, size_t worker)
{
    const struct indexer *indexer = argument;
    uint64_t from = segment_start(indexer, index);
    /* The pipe form can leave its records at any multiple of 4. */
    if (index)
        TRY(find_start(indexer, from, segment_start(indexer, index + 1), 4, &from));
    return walk_segment(indexer, index, worker, from);
}

static void adopt_segment(struct stream *stream, struct perf_extract *extract,
                          const struct segment *segment)
{
    VEC_EACH (chunk, &segment->chunks)
        vec_push(&stream->chunks, *chunk);
    VEC_EACH (span, &segment->skipped)
        stream_skip(stream, *span);
    stream->ends_in_torn_record |= segment->ends_in_torn_record;
    buf_add(&extract->sideband, segment->extract.sideband.data, segment->extract.sideband.size);
    buf_add(&extract->metadata, segment->extract.metadata.data, segment->extract.metadata.size);
    extract->aux_bytes += segment->extract.aux_bytes;
    extract->has_compressed |= segment->extract.has_compressed;
    extract->has_deferred |= segment->extract.has_deferred;
}

/* perf's own messages end up behind the records when both of its outputs go to one file. */
static struct error *forgive_closing_text(struct stream *stream, struct span data)
{
    const struct span *last = stream->skipped.count ? vec_last(&stream->skipped) : NULL;
    if (!last || last->end != data.end || last->end - last->begin > GUESS_BYTES ||
        last->end - last->begin < RECORD_HEADER_BYTES)
        return NULL;
    AUTO(buf_deinit) struct buf text = {0};
    TRY(blob_load_range(&stream->blob, last->begin, last->end - last->begin, &text));
    for (size_t i = 0; i < text.size; i++)
        if (!isprint((unsigned char)text.data[i]) && !isspace((unsigned char)text.data[i]))
            return NULL;
    stream->skipped.count--;
    return NULL;
}

struct error *perf_index(struct stream *stream, struct span data,
                         const struct environment *environment, struct perf_extract *extract)
{
    const size_t threads = max_u64(environment->threads, 1);
    size_t count = (data.end - data.begin + SEGMENT_BYTES - 1) / SEGMENT_BYTES;
    struct indexer indexer = {stream, data, must_calloc(count, sizeof(struct segment)),
                              must_calloc(threads, sizeof(struct reader))};
    stream->chunks.count = stream->skipped.count = 0;
    stream->ends_in_torn_record = false;
    struct error *error =
        parallel_work(environment, "Finding records", count, guess_and_walk, &indexer);
    uint64_t reached = data.begin;
    for (size_t i = 0; i < count; segment_deinit(&indexer.segments[i++])) {
        if (!error && indexer.segments[i].walked.begin != reached)
            error = walk_segment(&indexer, i, 0, reached);
        reached = indexer.segments[i].walked.end;
        adopt_segment(stream, extract, &indexer.segments[i]);
    }
    for (size_t i = 0; i < threads; i++)
        reader_deinit(&indexer.readers[i]);
    free(indexer.readers);
    free(indexer.segments);
    stream->is_verified = true;
    return error ? error : forgive_closing_text(stream, data);
}
