#include "analyzer/archive/packer.h"

#include "analyzer/input/verify.h"
#include "common/file.h"
#include "common/parallel.h"
#include "common/text.h"
#include "format/compress.h"
#include "format/layout.h"

#include <archive.h>
#include <archive_entry.h>
#include <time.h>
#include <unistd.h>

#define JOB_BYTES MIB
#define MAX_WAITING_BYTES (128 * MIB)

enum { MAX_WAITING_FILES = 256 };

struct job {
    struct member *member;
    struct span span;
    struct blob stored;
};

struct worker {
    struct compressor compressor;
    struct buf input, output;
};

struct compression {
    struct packer *packer;
    VEC(struct job) jobs;
    struct worker *workers;
};

static void release_contents(struct member *member)
{
    if (member->owns_fd)
        close(member->blob.fd);
    member->owns_fd = false;
    blob_deinit(&member->blob);
}

/* Takes frames off the front of the input, but leaves a rest that more input will complete. */
static void compress_input(const struct packer *packer, const struct stream *stream,
                           struct worker *worker, bool is_last)
{
    struct buf *input = &worker->input;
    size_t used = 0;
    while (input->size - used > (is_last ? 0 : packer->frame_bytes + MAX_RECORD_BYTES)) {
        size_t size = stream ? whole_records_bytes(input->data + used, input->size - used,
                                                   stream->swapped, packer->frame_bytes)
                             : min_u64(input->size - used, JOB_BYTES);
        compress_frame(&worker->compressor, input->data + used, size, &worker->output);
        used += size;
    }
    input->size -= used;
    memmove(input->data, input->data + used, input->size);
}

static struct error *compress_span(void *argument, size_t index, size_t worker_index)
{
    struct compression *compression = argument;
    struct job *job = &compression->jobs.items[index];
    struct worker *worker = &compression->workers[worker_index];
    worker->compressor.level = compression->packer->level;
    uint64_t at = job->span.begin;
    do {
        uint64_t size = min_u64(JOB_BYTES, job->span.end - at);
        worker->output.size = 0;
        TRY(error_context(blob_load_range(&job->member->blob, at, size, &worker->input), "%s",
                          job->member->name));
        at += size;
        compress_input(compression->packer, job->member->stream, worker, at == job->span.end);
        if (!job->span.end) /* an empty file is no zstd file */
            compress_frame(&worker->compressor, "", 0, &worker->output);
        TRY(spool_append(&compression->packer->spool, worker->output.data, worker->output.size,
                         &job->stored));
    } while (at < job->span.end);
    return NULL;
}

static void add_jobs(struct compression *compression, struct member *member)
{
    uint64_t begin = 0, size_bytes = member->blob.size_bytes;
    for (size_t i = 0; member->stream && i < member->stream->chunks.count; i++) {
        uint64_t end = member->stream->chunks.items[i].begin;
        if (end > begin)
            vec_push(&compression->jobs, (struct job){.member = member, .span = {begin, end}});
        begin = end;
    }
    for (; !member->stream && size_bytes - begin > JOB_BYTES; begin += JOB_BYTES)
        vec_push(&compression->jobs,
                 (struct job){.member = member, .span = {begin, begin + JOB_BYTES}});
    vec_push(&compression->jobs, (struct job){.member = member, .span = {begin, size_bytes}});
}

static struct error *check_unchanged(const struct member *member)
{
    struct stat status;
    if (!member->owns_fd ||
        (fstat(member->blob.fd, &status) == 0 && timespec_ns(status.st_mtim) == member->mtime_ns))
        return NULL;
    return error_new("the file for %s changed while it was being packed; try again", member->name);
}

static struct error *compress_waiting(struct packer *packer)
{
    struct compression compression = {
        .packer = packer,
        .workers = must_calloc(packer->environment->threads, sizeof(struct worker))};
    for (; packer->compressed_count < packer->members.count; packer->compressed_count++)
        if (packer->members.items[packer->compressed_count].rank != RANK_METADATA)
            add_jobs(&compression, &packer->members.items[packer->compressed_count]);
    packer->waiting_bytes = 0;
    struct error *error = parallel_work(packer->environment, NULL, compression.jobs.count,
                                        compress_span, &compression);
    VEC_EACH (job, &compression.jobs) {
        if (!job->span.begin) {
            error = error_first(error, check_unchanged(job->member));
            release_contents(job->member);
        }
        blob_add_part(&job->member->blob, &job->stored, 0, job->stored.size_bytes);
        blob_deinit(&job->stored);
    }
    for (size_t i = 0; i < packer->environment->threads; i++) {
        compressor_deinit(&compression.workers[i].compressor);
        buf_deinit(&compression.workers[i].input);
        buf_deinit(&compression.workers[i].output);
    }
    free(compression.workers);
    vec_deinit(&compression.jobs);
    return error;
}

struct error *packer_add(struct packer *packer, struct member member)
{
    if (intern_string(&packer->names, member.name) < packer->members.count) {
        release_contents(&member);
        free(member.name);
        return NULL;
    }
    packer->content_bytes += member.blob.size_bytes;
    packer->waiting_bytes += member.blob.memory ? member.blob.size_bytes : 0;
    vec_push(&packer->members, member);
    bool is_due =
        packer->waiting_bytes >= MAX_WAITING_BYTES ||
        (member.owns_fd && packer->members.count - packer->compressed_count >= MAX_WAITING_FILES);
    return is_due ? compress_waiting(packer) : NULL;
}

struct tar {
    struct archive *archive;
    struct destination *destination;
    const char *folder;
    struct error *error; /* of the destination */
    struct buf bytes;
};

static void tar_deinit(struct tar *tar)
{
    /* Only closing frees all, but an unfinished archive must get no padding and no end mark. */
    tar->destination = NULL;
    archive_write_fail(tar->archive);
    archive_write_close(tar->archive);
    archive_write_free(tar->archive);
    error_free(tar->error);
    buf_deinit(&tar->bytes);
}

/* A failure is kept from libarchive, which would leak its buffers. The writer looks for it. */
static la_ssize_t write_output(struct archive *archive, void *context, const void *bytes,
                               size_t size)
{
    (void)archive;
    struct tar *tar = context;
    if (tar->destination && !tar->error)
        tar->error = destination_write(tar->destination, bytes, size);
    return (la_ssize_t)size;
}

static struct error *tar_failure(struct tar *tar)
{
    struct error *error = tar->error;
    tar->error = NULL;
    return error ? error
                 : error_new("cannot write %s: %s", tar->destination->name,
                             archive_error_string(tar->archive));
}

/* With no blob, the folder itself. */
static struct error *write_entry(struct tar *tar, const char *name, const struct blob *blob)
{
    AUTO_FREE char *path = must_asprintf("%s/%s", tar->folder, name);
    struct archive_entry *entry = archive_entry_new();
    if (!entry)
        out_of_memory();
    archive_entry_copy_pathname(entry, path);
    archive_entry_set_mode(entry, blob ? AE_IFREG | 0600 : AE_IFDIR | 0700);
    archive_entry_set_size(entry, blob ? (la_int64_t)blob->size_bytes : 0);
    archive_entry_set_mtime(entry, time(NULL), 0);
    int result = archive_write_header(tar->archive, entry);
    archive_entry_free(entry);
    if (result < ARCHIVE_WARN || tar->error)
        return tar_failure(tar);
    for (uint64_t at = 0; blob && at < blob->size_bytes; at += tar->bytes.size) {
        tar->bytes.size = 0;
        TRY(blob_load_range(blob, at, 256 * KIB, &tar->bytes));
        if (archive_write_data(tar->archive, tar->bytes.data, tar->bytes.size) < 0 || tar->error)
            return tar_failure(tar);
    }
    return NULL;
}

/* A name that promises a compressed tar gets one, although that cannot be read in place. */
static int filter_for(const char *name)
{
    static const struct {
        const char *suffix;
        int filter;
    } filters[] = {
        {".gz", ARCHIVE_FILTER_GZIP},   {".tgz", ARCHIVE_FILTER_GZIP},
        {".xz", ARCHIVE_FILTER_XZ},     {".txz", ARCHIVE_FILTER_XZ},
        {".bz2", ARCHIVE_FILTER_BZIP2}, {".tbz2", ARCHIVE_FILTER_BZIP2},
        {".tbz", ARCHIVE_FILTER_BZIP2}, {".zst", ARCHIVE_FILTER_ZSTD},
        {".tzst", ARCHIVE_FILTER_ZSTD},
    };
    for (size_t i = 0; i < ARRAY_SIZE(filters); i++)
        if (text_ends_with(name, filters[i].suffix))
            return filters[i].filter;
    return ARCHIVE_FILTER_NONE;
}

static struct error *list_members(struct packer *packer, struct manifest *manifest, u32_vec *order)
{
    for (enum member_rank rank = RANK_METADATA; rank <= RANK_SAMPLES; rank++) {
        VEC_EACH (member, &packer->members) {
            if (member->rank != rank)
                continue;
            uint32_t checksum = 0;
            if (rank == RANK_METADATA)
                TRY(blob_checksum(&member->blob, &checksum));
            vec_push(order, (uint32_t)(member - packer->members.items));
            vec_push(&manifest->files,
                     (struct manifest_file){
                         must_asprintf("%s%s", member->name,
                                       rank == RANK_METADATA ? "" : COMPRESSED_SUFFIX),
                         member->blob.size_bytes, rank == RANK_METADATA, checksum,
                         member->mtime_ns});
        }
    }
    return NULL;
}

struct error *packer_write(struct packer *packer, struct manifest *manifest, const char *folder,
                           struct destination *destination)
{
    AUTO(u32_vec_deinit) u32_vec order = {0};
    TRY(compress_waiting(packer));
    TRY(list_members(packer, manifest, &order));
    struct buf text = {0};
    manifest_format(manifest, &text);
    AUTO(blob_deinit) struct blob listing = blob_of_buf(&text);
    AUTO(tar_deinit)
    struct tar tar = {.archive = archive_write_new(), .destination = destination, .folder = folder};
    if (!tar.archive)
        out_of_memory();
    archive_write_set_format_pax_restricted(tar.archive);
    archive_write_set_bytes_per_block(tar.archive, 0);
    if (archive_write_add_filter(tar.archive, filter_for(destination->name)) != ARCHIVE_OK ||
        archive_write_open(tar.archive, &tar, NULL, write_output, NULL) != ARCHIVE_OK)
        return tar_failure(&tar);
    TRY(write_entry(&tar, "", NULL));
    TRY(write_entry(&tar, FILE_MANIFEST, &listing));
    for (size_t i = 0; i < order.count; i++)
        TRY(write_entry(&tar, manifest->files.items[i].name,
                        &packer->members.items[order.items[i]].blob));
    return archive_write_close(tar.archive) == ARCHIVE_OK && !tar.error ? NULL : tar_failure(&tar);
}

void packer_deinit(struct packer *packer)
{
    VEC_EACH (member, &packer->members) {
        release_contents(member);
        free(member->name);
    }
    vec_deinit(&packer->members);
    intern_deinit(&packer->names);
    spool_deinit(&packer->spool);
}
