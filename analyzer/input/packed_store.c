/* A recording's files as pieces of one file: the stream that `record -o -` writes. */
#include "analyzer/input/recording.h"

#include "common/file.h"

#include <endian.h>
#include <errno.h>
#include <inttypes.h>

struct packed_store {
    struct store store;
    struct intern names;
    VEC(struct blob) files; /* by name */
};

static struct error *find(const struct store *store, const char *name, struct blob *blob)
{
    const struct packed_store *packed = (const struct packed_store *)store;
    uint32_t id = intern_find_bytes(&packed->names, name, strlen(name));
    errno = ENOENT;
    if (id == NO_ID)
        return error_errno("cannot open it");
    *blob = blob_copy(&packed->files.items[id]);
    return NULL;
}

static void destroy(struct store *store)
{
    struct packed_store *packed = (struct packed_store *)store;
    VEC_EACH (file, &packed->files)
        blob_deinit(file);
    vec_deinit(&packed->files);
    intern_deinit(&packed->names);
    free(packed);
}

/* Returns where the next append starts, or 0 if there is no valid one at `offset`. */
static uint64_t index_append(struct packed_store *packed, int fd, uint64_t offset,
                             uint64_t file_bytes)
{
    struct {
        struct append_header header;
        char name[MAX_APPEND_NAME_BYTES];
    } start;
    int64_t got = read_fully_at(fd, &start, min_u64(sizeof(start), file_bytes - offset), offset);
    if (got < (int64_t)sizeof(start.header))
        return file_bytes;
    size_t name_bytes = le32toh(start.header.name_bytes),
           head_bytes = sizeof(start.header) + name_bytes;
    if (le32toh(start.header.mark) != APPEND_MARK || name_bytes > sizeof(start.name))
        return 0;
    if (got < (int64_t)head_bytes)
        return file_bytes;
    uint32_t id = intern_bytes(&packed->names, start.name, name_bytes);
    uint64_t size = min_u64(le64toh(start.header.size_bytes), file_bytes - offset - head_bytes);
    vec_extend(&packed->files, id + 1);
    blob_add_extent(&packed->files.items[id], fd, offset + head_bytes, size);
    return offset + head_bytes + size;
}

struct error *stream_form_open(struct recording *recording, int fd, uint64_t size_bytes)
{
    struct packed_store *packed = must_calloc(1, sizeof(*packed));
    packed->store = (struct store){find, destroy};
    recording->store = &packed->store;
    for (uint64_t offset = STREAM_MAGIC_BYTES, next; offset < size_bytes; offset = next) {
        next = index_append(packed, fd, offset, size_bytes);
        if (!next) {
            recording_damaged(recording, "stream-damaged",
                              "the stream is damaged at offset %" PRIu64
                              ", and what follows is not used; "
                              "keep other output out of it, and give ssh no -t",
                              offset);
            break;
        }
    }
    if (intern_find_bytes(&packed->names, FILE_FEATURES, strlen(FILE_FEATURES)) == NO_ID)
        return error_new("the stream ends before the capture began; see what its recorder printed");
    return native_open(recording);
}
