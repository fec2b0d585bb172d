/* Reads the stream that `record -o -` writes. */
#include "analyzer/input/recording.h"

#include "format/layout.h"

#include <endian.h>
#include <inttypes.h>

/* Moves `offset` to the next append, or to 0 if there is no valid one there. */
static struct error *index_append(struct store *store, const struct blob *file, uint64_t *offset)
{
    struct {
        struct append_header header;
        char name[MAX_APPEND_NAME_BYTES];
    } start = {0};
    uint64_t begin = *offset, left = file->size_bytes - begin;
    *offset = file->size_bytes;
    if (left < sizeof(start.header))
        return NULL;
    TRY(blob_read(file, begin, min_u64(sizeof(start), left), &start));
    size_t name_bytes = le32toh(start.header.name_bytes),
           head_bytes = sizeof(start.header) + name_bytes;
    if (le32toh(start.header.mark) != APPEND_MARK || name_bytes > sizeof(start.name)) {
        *offset = 0;
    } else if (left >= head_bytes) {
        uint64_t size = min_u64(le64toh(start.header.size_bytes), left - head_bytes);
        blob_add_part(store_piece(store, start.name, name_bytes), file, begin + head_bytes, size);
        *offset = begin + head_bytes + size;
    }
    return NULL;
}

struct error *stream_form_open(struct recording *recording, const struct blob *file)
{
    recording->store = store_create(-1, &recording->spool);
    for (uint64_t offset = STREAM_MAGIC_BYTES, next = offset; offset < file->size_bytes;
         offset = next) {
        TRY(index_append(recording->store, file, &next));
        if (!next) {
            recording_damaged(recording, "stream-damaged",
                              "the stream is damaged at offset %" PRIu64
                              ", and what follows is not used; "
                              "keep other output out of it, and give ssh no -t",
                              offset);
            break;
        }
    }
    if (!store_has(recording->store, FILE_FEATURES))
        return error_new("the stream ends before the capture began; see what its recorder printed");
    return native_open(recording);
}
