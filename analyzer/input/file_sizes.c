#include "analyzer/input/file_sizes.h"

#include "common/text.h"
#include "format/layout.h"

#include <inttypes.h>

/* Any start of these is of use, and their own readers say what is missing. */
static bool holds_records(const char *name)
{
    return strstr(name, ".trace")
               ? !text_starts_with(name, DIR_SOURCES)
               : text_starts_with(name, "data") || text_starts_with(name, FILE_PERF_DATA);
}

/* Whether an X.zst has been turned into X, as its owner may do after `tar xf`. */
static bool was_decompressed(const struct store *store, const char *name)
{
    if (!text_ends_with(name, COMPRESSED_SUFFIX))
        return false;
    AUTO_FREE char *plain = must_strndup(name, strlen(name) - strlen(COMPRESSED_SUFFIX));
    AUTO(blob_deinit) struct blob blob = {0};
    return !failed(store_find_stored(store, plain, &blob));
}

void manifest_check_sizes(struct recording *recording)
{
    struct store *store = recording->store;
    AUTO(buf_deinit) struct buf text = {0};
    recording->is_archive = store_has(store, FILE_MANIFEST);
    if (!recording->is_archive)
        return;
    struct error *error = store_load(store, FILE_MANIFEST, MAX_TABLE_BYTES, &text);
    error =
        error ? error : error_context(manifest_parse(&text, &recording->manifest), FILE_MANIFEST);
    if (error)
        recording_damaged(recording, "file-unreadable", "%s; going on without it", error->message);
    error_free(error);
    const char *first = NULL;
    size_t count = 0;
    VEC_EACH (file, &recording->manifest.files) {
        AUTO(blob_deinit) struct blob blob = {0};
        if ((!failed(store_find_stored(store, file->name, &blob)) &&
             blob.size_bytes == file->size_bytes) ||
            was_decompressed(store, file->name))
            continue;
        if (!holds_records(file->name) && !file->has_checksum)
            intern_string(&store->withheld, file->name);
        first = count++ ? first : file->name;
    }
    if (count)
        recording_damaged(recording, "archive-incomplete",
                          "%zu of the archive's %zu files are missing or of the wrong size, first "
                          "%s; copy it again if you can",
                          count, recording->manifest.files.count, first);
}

void summary_check_sizes(struct recording *recording)
{
    struct store *store = recording->store;
    size_t count = 0;
    if (recording->is_archive) /* it has other files, and its manifest lists them */
        return;
    VEC_EACH (file, &recording->summary.files) {
        AUTO(blob_deinit) struct blob blob = {0};
        if (failed(store_find(store, file->name, &blob)) || blob.size_bytes >= file->size_bytes ||
            was_decompressed(store, file->name))
            continue;
        AUTO_FREE char *compressed = must_asprintf("%s" COMPRESSED_SUFFIX, file->name);
        intern_string(&store->withheld, file->name);
        intern_string(&store->withheld, compressed);
        if (count++ < MAX_NAMED_FILES)
            recording_damaged(recording, "file-short",
                              "%s has %" PRIu64 " of its %" PRIu64
                              " bytes, and is not used; copy the recording again if you can",
                              file->name, blob.size_bytes, file->size_bytes);
    }
    if (count > MAX_NAMED_FILES)
        recording_damaged(recording, "file-short", "%zu more files are short, and are not used",
                          count - MAX_NAMED_FILES);
}
