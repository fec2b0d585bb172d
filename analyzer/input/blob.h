/*
 * The bytes of one file of a recording, wherever they are. A blob holds no descriptor of its own
 * and maps nothing, so there may be thousands, and a file that shrinks gives an error, not SIGBUS.
 * Any number of threads may read one.
 */
#pragma once

#include "common/buf.h"
#include "common/error.h"
#include "common/vec.h"

/* From `offset` in the blob until the next extent, its bytes are at `file_offset`. */
struct extent {
    uint64_t offset, file_offset;
};

/* From `offset` in the blob until the next frame, its bytes are one zstd frame. */
struct blob_frame {
    uint64_t offset, stored_offset, stored_bytes;
};

/*
 * A zeroed one is empty. It is in `parts`, or else in `frames` of `stored`, or else in `memory`, or
 * else at `path`, or else in `extents` of `fd`.
 */
struct blob {
    uint64_t size_bytes; /* when it was found; what is appended later is not seen */
    char *memory;
    int fd; /* borrowed: the directory that holds `path`, or the file that holds the extents */
    char *path;
    VEC(struct extent) extents;
    struct blob *stored;
    VEC(struct blob_frame) frames;
    VEC(struct blob_part) parts;
    uint64_t cut_bytes; /* at the end of its frames, by blob_truncate() */
    bool lacks_frames;  /* what holds it is cut or damaged, so it is not all there */
};

/* From `offset` in the blob until the next part, its bytes are those of another from `skipped` on.
 */
struct blob_part {
    uint64_t offset, skipped_bytes;
    struct blob blob;
};

/* Takes over `part`, and adds all but its first bytes to a blob that is empty or made of parts. */
void blob_join(struct blob *blob, struct blob *part, uint64_t skipped_bytes);
bool blob_starts_part(const struct blob *blob, uint64_t offset);
/* Leaves no more than that. */
void blob_truncate(struct blob *blob, uint64_t size_bytes);
/* Adds a piece of `fd` to the blob's end. */
void blob_add_extent(struct blob *blob, int fd, uint64_t file_offset, uint64_t size_bytes);
/* Adds as much of a range as `whole` has. Both are made of extents of one file. */
void blob_add_part(struct blob *blob, const struct blob *whole, uint64_t offset,
                   uint64_t size_bytes);
/* Takes over the bytes. */
struct blob blob_of_buf(struct buf *bytes);
struct blob blob_copy(const struct blob *blob);
/* Where a read from `offset` had best end: with its frame, or else after `usual_bytes`. */
uint64_t blob_piece_end(const struct blob *blob, uint64_t offset, uint64_t usual_bytes);

/* A frame that does not decode gives an error whose errnum is EBADMSG. */
MUST_CHECK struct error *blob_read(const struct blob *blob, uint64_t offset, size_t size,
                                   void *bytes);
/* Appends all of it. */
MUST_CHECK struct error *blob_load(const struct blob *blob, uint64_t limit_bytes, struct buf *out);
/* Appends as much of a range as the blob has. */
MUST_CHECK struct error *blob_load_range(const struct blob *blob, uint64_t offset, uint64_t size,
                                         struct buf *out);
void blob_deinit(struct blob *blob);
