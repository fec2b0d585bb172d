#include "analyzer/input/tarball.h"

#include "analyzer/input/inflate.h"
#include "common/text.h"
#include "format/layout.h"

#include <archive.h>
#include <archive_entry.h>
#include <errno.h>
#include <inttypes.h>

#define STEP_BYTES (256 * KIB)

enum { TAR_BLOCK_BYTES = 512 };

struct unpacker {
    struct recording *recording;
    const struct blob *file; /* what was given, or `inflated` */
    struct blob inflated;
    uint64_t stored_bytes;
    struct store *store;
    struct archive *archive;
    struct buf input, output;
    uint64_t offset, step_bytes;
    uint64_t inflated_bytes, last_data_end;
    bool is_in_place;
    char *problem; /* the first, with the member that it hit */
};

static void unpacker_deinit(struct unpacker *unpacker)
{
    archive_read_free(unpacker->archive);
    buf_deinit(&unpacker->input);
    buf_deinit(&unpacker->output);
    blob_deinit(&unpacker->inflated);
    free(unpacker->problem);
}

static la_ssize_t read_input(struct archive *archive, void *context, const void **bytes)
{
    struct unpacker *unpacker = context;
    unpacker->input.size = 0;
    if (failed(blob_load_range(unpacker->file, unpacker->offset, unpacker->step_bytes,
                               &unpacker->input))) {
        archive_set_error(archive, EIO, "it cannot be read");
        return -1;
    }
    *bytes = unpacker->input.data;
    unpacker->offset += unpacker->input.size;
    return (la_ssize_t)unpacker->input.size;
}

static la_int64_t seek_input(struct archive *archive, void *context, la_int64_t distance,
                             int whence)
{
    (void)archive;
    struct unpacker *unpacker = context;
    uint64_t size_bytes = unpacker->file->size_bytes;
    uint64_t from = whence == SEEK_SET ? 0 : whence == SEEK_CUR ? unpacker->offset : size_bytes;
    unpacker->offset = min_u64(from + (uint64_t)distance, size_bytes);
    return (la_int64_t)unpacker->offset;
}

static la_int64_t skip_input(struct archive *archive, void *context, la_int64_t distance)
{
    la_int64_t before = (la_int64_t)((struct unpacker *)context)->offset;
    return seek_input(archive, context, distance, SEEK_CUR) - before;
}

static void note_problem(struct unpacker *unpacker, const char *reason)
{
    uint32_t count = intern_count(&unpacker->store->names);
    reason = reason ? reason : "no reason given";
    if (unpacker->problem)
        return;
    if (count && archive_format(unpacker->archive) != ARCHIVE_FORMAT_RAW)
        unpacker->problem = must_asprintf("in or after %s (%s)",
                                          intern_text(&unpacker->store->names, count - 1), reason);
    else
        unpacker->problem =
            must_asprintf("%s (%s)", count ? "after its start" : "at its start", reason);
}

/* Without "./", and without a slash in front or two in a row. */
static char *tidy_name(const char *name)
{
    AUTO_FREE char *copy = must_strdup(name ? name : "");
    struct buf tidy = {0};
    for (char *rest = copy; rest;) {
        const char *part = strsep(&rest, "/");
        if (*part && strcmp(part, ".") != 0)
            buf_printf(&tidy, "%s%s", tidy.size ? "/" : "", part);
    }
    return buf_take(&tidy);
}

static struct error *unpack(struct unpacker *unpacker, uint64_t promised_bytes, struct blob *piece)
{
    uint64_t stored_bytes = unpacker->stored_bytes;
    if (promised_bytes > inflation_limit(stored_bytes) - unpacker->inflated_bytes)
        return inflation_error(stored_bytes);
    char *room = buf_room(&unpacker->output, STEP_BYTES);
    for (la_ssize_t got; (got = archive_read_data(unpacker->archive, room, STEP_BYTES));) {
        if (got < 0) {
            const char *reason = archive_error_string(unpacker->archive);
            if (reason && text_starts_with(reason, "Unsupported"))
                return error_new("%s; unpack it first, or pack it as tar", reason);
            note_problem(unpacker, reason);
            piece->lacks_frames = true;
            break;
        }
        unpacker->inflated_bytes += (uint64_t)got;
        if (unpacker->inflated_bytes > inflation_limit(stored_bytes))
            return inflation_error(stored_bytes);
        TRY(spool_append(&unpacker->recording->spool, room, (size_t)got, piece));
    }
    return NULL;
}

static struct error *add_member(struct unpacker *unpacker, struct archive_entry *entry)
{
    struct store *store = unpacker->store;
    const char *link = archive_entry_hardlink(entry);
    AUTO_FREE char *name = tidy_name(archive_entry_pathname(entry)), *target = tidy_name(link);
    uint64_t size_bytes = (uint64_t)archive_entry_size(entry);
    if (!link && archive_entry_filetype(entry) != AE_IFREG)
        return NULL;
    if (archive_entry_is_encrypted(entry))
        return error_new("it is encrypted; unpack it first, with its password");
    if (strlen(name) > MAX_MEMBER_NAME_BYTES)
        return error_new("a name in it is longer than the limit of %d bytes",
                         MAX_MEMBER_NAME_BYTES);
    struct blob *piece = store_piece(store, name, strlen(name));
    blob_deinit(piece); /* of two with one name, the later counts */
    uint32_t linked = link ? intern_find_bytes(&store->names, target, strlen(target)) : NO_ID;
    if (linked != NO_ID) {
        *piece = blob_copy(&store->pieces.items[linked]);
    } else if (unpacker->is_in_place && !archive_entry_sparse_count(entry)) {
        uint64_t begin = (uint64_t)archive_filter_bytes(unpacker->archive, 0);
        blob_add_part(piece, unpacker->file, begin, size_bytes);
        piece->lacks_frames = piece->size_bytes < size_bytes;
        unpacker->last_data_end = begin + size_bytes + -size_bytes % TAR_BLOCK_BYTES;
    } else {
        unpacker->step_bytes = STEP_BYTES;
        TRY(error_context(unpack(unpacker, size_bytes, piece), "%s", name));
    }
    return NULL;
}

static struct error *read_members(struct unpacker *unpacker)
{
    struct archive *archive = unpacker->archive;
    struct archive_entry *entry;
    for (int result, count = 0; (result = archive_read_next_header(archive, &entry)) != ARCHIVE_EOF;
         count++) {
        if (count == MAX_MEMBERS)
            return error_new("it has more than the limit of %d members", MAX_MEMBERS);
        if (archive_filter_code(archive, 0) == ARCHIVE_FILTER_NONE &&
            archive_format(archive) == ARCHIVE_FORMAT_RAW) {
            if (unpacker->file == &unpacker->inflated)
                *store_piece(unpacker->store, "data", strlen("data")) = blob_copy(unpacker->file);
            else /* it began as a tar or zip, or it would not be here */
                note_problem(unpacker, "its first header is not whole");
            return NULL;
        }
        unpacker->is_in_place =
            archive_filter_code(archive, 0) == ARCHIVE_FILTER_NONE &&
            (archive_format(archive) & ARCHIVE_FORMAT_BASE_MASK) == ARCHIVE_FORMAT_TAR;
        /* A warning is about the character set of a name, which we take as bytes. */
        if (result == ARCHIVE_OK || result == ARCHIVE_WARN)
            TRY(add_member(unpacker, entry));
        else
            note_problem(unpacker, archive_error_string(archive));
        if (result == ARCHIVE_FATAL)
            return NULL;
    }
    if (unpacker->last_data_end + 2 * (uint64_t)TAR_BLOCK_BYTES > unpacker->file->size_bytes &&
        unpacker->is_in_place)
        note_problem(unpacker, "it has no end mark");
    return NULL;
}

struct error *tarball_read(struct recording *recording, const struct blob *file,
                           struct store *store)
{
    AUTO(unpacker_deinit)
    struct unpacker unpacker = {.recording = recording,
                                .file = file,
                                .stored_bytes = file->size_bytes,
                                .store = store,
                                .archive = archive_read_new(),
                                .step_bytes = 4 * KIB};
    struct archive *archive = unpacker.archive;
    if (!archive)
        out_of_memory();
    const char *inflation_problem = NULL;
    if (inflate_knows(file)) {
        TRY(inflate_blob(&recording->environment, file, &recording->spool, &unpacker.inflated,
                         &inflation_problem));
        unpacker.file = &unpacker.inflated;
    }
    archive_read_support_filter_bzip2(archive);
    archive_read_support_format_tar(archive);
    archive_read_support_format_zip(archive);
    archive_read_support_format_raw(archive);
    archive_read_set_seek_callback(archive, seek_input);
    if (archive_read_open2(archive, &unpacker, NULL, read_input, skip_input, NULL) == ARCHIVE_OK)
        TRY(read_members(&unpacker));
    else
        note_problem(&unpacker, archive_error_string(archive));
    if (inflation_problem)
        note_problem(&unpacker, inflation_problem);
    if (!unpacker.problem)
        return NULL;
    recording->is_cut_copy = true;
    recording_damaged(recording, "archive-damaged",
                      "%s is cut off or damaged %s; copy it again if you can", recording->name,
                      unpacker.problem);
    return NULL;
}
