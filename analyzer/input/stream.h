/* A file of records, the chunks that it splits into, and the reader that walks them. */
#pragma once

#include "analyzer/input/blob.h"
#include "common/vec.h"
#include "format/layout.h"
#include "format/record.h"

/* Small enough that one busy CPU's file keeps every core busy. */
#define CHUNK_BYTES (512 * KIB)

enum stream_kind {
    STREAM_SNAPSHOT,
    STREAM_SIDEBAND,
    STREAM_SAMPLES,
    STREAM_EXTRACT, /* a copy of the sideband that lies among the samples of a perf.data */
};

struct span {
    uint64_t begin, end;
};

struct stream {
    enum stream_kind kind;
    char *label; /* for messages: "cpu7: raw.trace" */
    int32_t cpu; /* -1 if its records tell, or nothing does */
    bool swapped;
    bool is_unaligned;      /* a record may have any size */
    bool is_derived;        /* the analyzer wrote it, from the others */
    uint32_t derived_event; /* of all its records, if so */
    struct blob blob;

    /*
     * Until `is_verified`, the chunks are guesses from an index. They are right if each one's
     * records end exactly where it does; otherwise stream_verify() must replace them.
     */
    VEC(struct span) chunks;
    bool is_verified;
    VEC(struct span) skipped; /* bytes that stream_verify() found to be no whole records */
    bool ends_in_torn_record;

    uint64_t whole_until_ns; /* sideband: records after this time may be missing from its end */
    bool is_incomplete;      /* and that has been reported */
};

/* Starts a new chunk at `offset` if the last one is long enough. Offsets must not go down. */
void stream_hint_boundary(struct stream *stream, uint64_t offset);
/* Finds the chunks by walking every record. After damage it resumes at the next hint. */
MUST_CHECK struct error *stream_verify(struct stream *stream);
/* Notes bytes that are no whole records, after those noted so far. */
void stream_skip(struct stream *stream, struct span span);
void stream_deinit(struct stream *stream);

enum reader_end { READER_AT_END, READER_TORN, READER_DAMAGED, READER_FAILED };

/* One thread's window on a stream. A zeroed one is ready for reader_seek(). */
struct reader {
    const uint8_t *at, *limit; /* read and not yet handed out */
    bool swapped, is_unaligned;
    const struct stream *stream;
    struct span unread;
    uint8_t *window;
    size_t window_bytes;
    enum reader_end end; /* why reader_next() returned false */
    struct error *error; /* with READER_FAILED; the caller takes it */
};

void reader_seek(struct reader *reader, const struct stream *stream, struct span span);
bool reader_refill(struct reader *reader);
void reader_deinit(struct reader *reader);

static ALWAYS_INLINE bool record_is_plausible(struct record record, bool is_unaligned)
{
    return record.size >= RECORD_HEADER_BYTES && (record.size % 8 == 0 || is_unaligned) &&
           record.type - 1 < MAX_RECORD_TYPE;
}

/* The record stays valid until the next call. */
static ALWAYS_INLINE bool reader_next(struct reader *reader, struct record *record)
{
    do {
        if (LIKELY(reader->limit - reader->at >= RECORD_HEADER_BYTES)) {
            *record = record_at(reader->at, reader->swapped);
            if (LIKELY(record_is_plausible(*record, reader->is_unaligned) &&
                       record->size <= reader->limit - reader->at)) {
                reader->at += record->size;
                return true;
            }
        }
    } while (reader_refill(reader));
    return false;
}

/* Where in the stream the next record starts. */
static inline uint64_t reader_offset(const struct reader *reader)
{
    return reader->unread.begin - (uint64_t)(reader->limit - reader->at);
}
