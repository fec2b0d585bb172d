#include "analyzer/input/verify.h"

#include "analyzer/input/file_sizes.h"
#include "analyzer/input/folder.h"
#include "common/parallel.h"
#include "common/text.h"
#include "format/layout.h"

#include <errno.h>
#include <fcntl.h>
#include <lzma.h>
#include <unistd.h>

static char *without_compressed_suffix(const char *name)
{
    bool is_compressed = text_ends_with(name, COMPRESSED_SUFFIX);
    return must_strndup(name, strlen(name) - (is_compressed ? strlen(COMPRESSED_SUFFIX) : 0));
}

/* Other commands do not say this: they tell which names are absent, if any are. */
static void note_missing_files(struct recording *recording)
{
    const struct store *store = recording->store;
    size_t count = 0;
    if (recording->is_archive)
        return;
    VEC_EACH (file, &recording->summary.files) {
        AUTO_FREE char *name = without_compressed_suffix(file->name);
        AUTO(blob_deinit) struct blob blob = {0};
        if (intern_find_bytes(&store->withheld, file->name, strlen(file->name)) != NO_ID)
            continue;
        struct error *error = store_find(store, name, &blob);
        bool is_missing = error && error->errnum == ENOENT;
        if ((error || blob.lacks_frames) && count++ < MAX_NAMED_FILES)
            recording_damaged(recording, is_missing ? "file-missing" : "file-unreadable",
                              "%s is %s; copy the recording again if you can", file->name,
                              is_missing ? "missing" : "damaged or unreadable");
        error_free(error);
    }
    if (count > MAX_NAMED_FILES)
        recording_damaged(recording, "file-missing", "%zu more files are missing or unreadable",
                          count - MAX_NAMED_FILES);
}

struct error *blob_checksum(const struct blob *blob, uint32_t *checksum)
{
    AUTO(buf_deinit) struct buf bytes = {0};
    *checksum = 0;
    for (uint64_t at = 0; at < blob->size_bytes; at += bytes.size) {
        bytes.size = 0;
        TRY(blob_load_range(blob, at, blob_piece_end(blob, at, 256 * KIB) - at, &bytes));
        *checksum = lzma_crc32((const uint8_t *)bytes.data, bytes.size, *checksum);
    }
    return NULL;
}

static struct error *check_file(const struct store *store, const struct manifest_file *file)
{
    AUTO(blob_deinit) struct blob blob = {0};
    AUTO_FREE char *name = without_compressed_suffix(file->name);
    uint32_t checksum;
    if (!store_has(store, name) ||
        text_ends_with(name, ".trace")) /* reported already, or walked as a stream */
        return NULL;
    TRY(store_find(store, name, &blob));
    TRY(blob_checksum(&blob, &checksum));
    return blob.lacks_frames || (file->has_checksum && checksum != file->checksum)
               ? error_new("its checksum is wrong")
               : NULL;
}

struct verification {
    struct recording *recording;
    struct error **problems; /* by file of the manifest */
};

static struct error *run_check(void *argument, size_t index, size_t worker)
{
    (void)worker;
    const struct verification *verification = argument;
    struct recording *recording = verification->recording;
    if (index < recording->streams.count) {
        struct stream *stream = &recording->streams.items[index];
        return stream->is_verified || stream->kind == STREAM_EXTRACT ? NULL : stream_verify(stream);
    }
    index -= recording->streams.count;
    verification->problems[index] =
        check_file(recording->store, &recording->manifest.files.items[index]);
    return NULL;
}

static struct error *verify_segment(struct recording *whole, size_t index)
{
    const struct folder *folder = whole->folder;
    const char *name = folder->segments.items[index].name;
    AUTO_FREE char *path = must_asprintf("%s/%s", whole->name, name);
    AUTO(recording_deinit) struct recording own;
    struct error *error =
        recording_open(&own, path, &whole->environment, &(struct input_request){0});
    error = error || own.folder ? error : recording_verify(&own);
    if (error && error->code == ERROR_CANCELLED)
        return error;
    bool counts = faccessat(folder->fd, name, F_OK, 0) == 0 &&
                  (own.has_summary || !folder_may_be_writing(folder, index));
    if (error && counts)
        recording_damaged(whole, "segment-damaged", "%s", error->message);
    VEC_EACH (warning, &own.warnings)
        if (counts)
            recording_damaged(whole, warning->code, "%s: %s", name, warning->message);
    error_free(error);
    return NULL;
}

/* Joining passes over much that a segment needs in order to be read alone. */
static struct error *verify_folder(struct recording *recording)
{
    warnings_drop(&recording->warnings, "segment-damaged");
    warnings_drop(&recording->warnings, "interrupted");
    recording->is_complete = true;
    for (size_t i = recording->folder->first; i < recording->folder->end; i++)
        TRY(verify_segment(recording, i));
    return NULL;
}

struct error *recording_verify(struct recording *recording)
{
    if (recording->folder)
        return verify_folder(recording);
    size_t file_count = recording->manifest.files.count;
    AUTO_FREE struct error **problems = must_calloc(file_count, sizeof(struct error *));
    struct error *error =
        parallel_work(&recording->environment, "Verifying", recording->streams.count + file_count,
                      run_check, &(struct verification){recording, problems});
    VEC_EACH (stream, &recording->streams)
        if (!recording->original_files.count) /* those were walked when they were opened */
            recording_note_skipped(recording, stream);
    note_missing_files(recording);
    for (size_t i = 0; i < file_count; i++) {
        if (problems[i])
            recording_damaged(recording, "file-unreadable", "%s: %s; copy the archive again",
                              recording->manifest.files.items[i].name, problems[i]->message);
        error_free(problems[i]);
    }
    return error;
}
