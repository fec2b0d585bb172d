/*
 * `perf record -z` makes one endless zstd frame for each file, cut into records at any byte. It
 * can only be decoded from its start, so it goes to a temporary file, with the plain records.
 */
#include "analyzer/input/perf_data.h"

#include "common/parallel.h"

#include <inttypes.h>
#include <zstd.h>

#define BATCH_BYTES (256 * KIB)

struct job {
    struct stream *stream;
    int spool;
    uint64_t written_bytes;
    ZSTD_DCtx *decoder;
    struct buf whole, pending; /* records to be written; the start of the next inner one */
    const char *problem;       /* why decoding stopped at `problem_offset`, or NULL */
    uint64_t problem_offset;
};

static struct error *flush(struct job *job, size_t least_bytes)
{
    if (job->whole.size < least_bytes)
        return NULL;
    job->written_bytes += job->whole.size;
    return spool_write(job->spool, &job->whole);
}

static void move_whole_records(struct job *job)
{
    size_t used = 0;
    while (job->pending.size - used >= RECORD_HEADER_BYTES) {
        struct record record =
            record_at((const uint8_t *)job->pending.data + used, job->stream->swapped);
        if (!record_is_plausible(record, true))
            job->problem = "it decodes to something other than records";
        if (job->problem || record.size > job->pending.size - used)
            break;
        used += record.size;
    }
    buf_add(&job->whole, job->pending.data, used);
    job->pending.size -= used;
    memmove(job->pending.data, job->pending.data + used, job->pending.size);
}

static struct error *decode(struct job *job, struct record record)
{
    struct cursor body = cursor_over(record.bytes + RECORD_HEADER_BYTES,
                                     record.size - RECORD_HEADER_BYTES, job->stream->swapped);
    if (record.type == RECORD_COMPRESSED2)
        body = cursor_slice(&body, cursor_u64(&body));
    ZSTD_inBuffer in = {body.at, body.left, 0};
    for (bool was_full = false; !job->problem && (in.pos < in.size || was_full);) {
        ZSTD_outBuffer out = {buf_room(&job->pending, BATCH_BYTES), BATCH_BYTES, 0};
        size_t result = ZSTD_decompressStream(job->decoder, &out, &in);
        was_full = out.pos == out.size;
        job->pending.size += out.pos;
        move_whole_records(job);
        if (ZSTD_isError(result))
            job->problem = ZSTD_getErrorName(result);
        TRY(flush(job, BATCH_BYTES));
    }
    return NULL;
}

static struct error *decompress_stream(void *argument, size_t index, size_t worker)
{
    (void)worker;
    struct job *job = (struct job *)argument + index;
    AUTO(reader_deinit) struct reader reader = {0};
    struct error *error = NULL;
    if (!(job->decoder = ZSTD_createDCtx()))
        out_of_memory();
    VEC_EACH (chunk, &job->stream->chunks) {
        reader_seek(&reader, job->stream, *chunk);
        for (struct record record; !error && reader_next(&reader, &record);) {
            if (record.type < RECORD_FIRST_TOOL_TYPE) {
                buf_add(&job->whole, record.bytes, record.size);
                error = flush(job, BATCH_BYTES);
            } else if (!job->problem &&
                       (record.type == RECORD_COMPRESSED || record.type == RECORD_COMPRESSED2)) {
                job->problem_offset = reader_offset(&reader) - record.size;
                error = decode(job, record);
            }
        }
        error = error_first(error, reader.error);
    }
    if (!job->problem && job->pending.size && !job->stream->is_incomplete &&
        !job->stream->skipped.count)
        job->problem = "it ends inside a record";
    error = error ? error : flush(job, 0);
    ZSTD_freeDCtx(job->decoder);
    buf_deinit(&job->whole);
    buf_deinit(&job->pending);
    return error;
}

struct error *perf_decompress(struct recording *recording)
{
    size_t count = recording->streams.count;
    AUTO_FREE struct job *jobs = must_calloc(count, sizeof(*jobs));
    for (size_t i = 0; i < count; i++) {
        jobs[i].stream = &recording->streams.items[i];
        TRY(recording_add_spool(recording, &jobs[i].spool));
    }
    TRY(parallel_work(&recording->environment, "Decompressing", count, decompress_stream, jobs));
    for (struct job *job = jobs; job < jobs + count; job++) {
        if (job->problem)
            recording_damaged(recording, "stream-damaged",
                              "%s: the compressed data at offset %" PRIu64
                              " is damaged (%s), and none after it can be "
                              "read; copy the recording again if you can",
                              job->stream->label, job->problem_offset, job->problem);
        blob_deinit(&job->stream->blob);
        blob_add_extent(&job->stream->blob, job->spool, 0, job->written_bytes);
    }
    return NULL;
}
