#include "analyzer/archive/contents.h"

#include "analyzer/input/excerpt.h"
#include "analyzer/profile/scan.h"
#include "common/file.h"
#include "format/layout.h"

#include <errno.h>
#include <fcntl.h>

static struct error *add_text(struct contents *contents, const char *name, enum member_rank rank,
                              struct buf *text)
{
    return packer_add(
        &contents->packer,
        (struct member){.name = must_strdup(name), .rank = rank, .blob = blob_of_buf(text)});
}

/* It is read now, as a running recorder may add to it. What is wrong with it was said at opening.
 */
static struct error *add_stored(struct contents *contents, const char *name, enum member_rank rank)
{
    AUTO(buf_deinit) struct buf text = {0};
    if (failed(store_load(contents->session->recording.store, name, MAX_TABLE_BYTES, &text)))
        return NULL;
    return add_text(contents, name, rank, &text);
}

static void require(const struct recording *recording, json_t *features, const char *need)
{
    if (features_require(&recording->features, need))
        return;
    if (!json_is_array(json_object_get(features, "requires")))
        json_object_set_new(features, "requires", json_array());
    json_array_append_new(json_object_get(features, "requires"), json_string(need));
}

/* A reader that does not know X.zst must refuse, and not find every file missing. */
static struct error *add_features(struct contents *contents)
{
    AUTO(buf_deinit) struct buf text = {0};
    AUTO_JSON json_t *root = NULL;
    TRY(store_load(contents->session->recording.store, FILE_FEATURES, MAX_METADATA_BYTES, &text));
    TRY(json_parse_object(&text, &root));
    const struct recording *recording = &contents->session->recording;
    require(recording, root, REQUIRES_ZSTD);
    if (excerpt_write(recording, root))
        require(recording, root, REQUIRES_EXCERPT);
    text.size = 0;
    json_add_text(&text, root, JSON_INDENT(1));
    buf_add_char(&text, '\n');
    return add_text(contents, FILE_FEATURES, RANK_METADATA, &text);
}

/* Its list of files is not true of the archive, which has other copies and a manifest. */
static struct error *add_summary(struct contents *contents)
{
    AUTO(buf_deinit) struct buf text = {0};
    AUTO_JSON json_t *root = NULL;
    TRY(store_load(contents->session->recording.store, FILE_SUMMARY, MAX_METADATA_BYTES, &text));
    TRY(json_parse_object(&text, &root));
    json_object_del(root, "files");
    text.size = 0;
    json_add_text(&text, root, JSON_INDENT(1));
    buf_add_char(&text, '\n');
    return add_text(contents, FILE_SUMMARY, RANK_METADATA, &text);
}

static struct error *add_stream(struct contents *contents, const struct stream *stream)
{
    bool is_samples = stream->kind == STREAM_SAMPLES;
    AUTO_FREE char *index = must_asprintf(CPU_FILE, stream->cpu, FILE_RAW_INDEX),
                   *ids = must_asprintf(CPU_FILE, stream->cpu, FILE_IDS);
    if (stream->kind != STREAM_SNAPSHOT)
        TRY(add_stored(contents, is_samples ? ids : index,
                       is_samples ? RANK_METADATA : RANK_TABLE));
    AUTO_FREE char *name =
        stream->kind == STREAM_SNAPSHOT
            ? must_strdup(FILE_TASKS)
            : must_asprintf(CPU_FILE, stream->cpu, is_samples ? FILE_RAW : FILE_SIDEBAND);
    if (!stream->blob.size_bytes && !store_has(contents->session->recording.store, name))
        return NULL;
    return packer_add(&contents->packer,
                      (struct member){.name = must_strdup(name),
                                      .rank = is_samples ? RANK_SAMPLES : RANK_SIDEBAND,
                                      .blob = blob_copy(&stream->blob),
                                      .stream = stream});
}

static struct error *add_native(struct contents *contents)
{
    static const char *const tables[] = {FILE_HOTPLUG,
                                         FILE_WAITS,
                                         FILE_OBJECT_INDEX,
                                         FILE_MISSED,
                                         FILE_MODULES,
                                         FILE_VDSO,
                                         DIR_TRACING "/events/header_page",
                                         DIR_TRACING "/events/header_event",
                                         DIR_TRACING "/printk_formats"};
    const struct recording *recording = &contents->session->recording;
    TRY(add_features(contents));
    TRY(add_stored(contents, FILE_EVLIST, RANK_METADATA));
    TRY(add_stored(contents, FILE_CMDLINE, RANK_METADATA));
    if (recording->has_summary)
        TRY(add_summary(contents));
    for (size_t i = 0; i < ARRAY_SIZE(tables); i++)
        TRY(add_stored(contents, tables[i], RANK_TABLE));
    VEC_EACH (event, &recording->events) {
        if (!event->tracepoint || strstr(event->tracepoint, ".."))
            continue;
        AUTO_FREE char *name = must_asprintf(DIR_TRACING "/events/%s/format", event->tracepoint);
        TRY(add_stored(contents, name, RANK_TABLE));
    }
    VEC_EACH (stream, &recording->original_streams)
        TRY(add_stream(contents, stream));
    VEC_EACH (stream, &recording->streams)
        if (!stream->is_derived && !recording->original_streams.count)
            TRY(add_stream(contents, stream));
    return NULL;
}

static struct error *add_original_files(struct contents *contents)
{
    VEC_EACH (file, &contents->session->recording.original_files)
        TRY(packer_add(&contents->packer, (struct member){.name = must_strdup(file->name),
                                                          .rank = RANK_SAMPLES,
                                                          .blob = blob_copy(&file->blob)}));
    return NULL;
}

static struct error *add_kallsyms(struct contents *contents)
{
    struct session *session = contents->session;
    struct kernel_symbols *kernel = &session->locator.kernel;
    for (uint32_t id = 0; id < frames_count(&contents->scanned.frames); id++)
        contents->counts.needs_kallsyms |= object_is_in_kallsyms(
            &session->machine.objects.items[frame_of(&contents->scanned.frames, id).object]);
    TRY(kernel_symbols_load(kernel));
    kernel_symbols_warn(kernel, &session->recording.warnings);
    contents->counts.has_kallsyms = kernel->source;
    if (!kernel->source && contents->counts.needs_kallsyms)
        vec_push(&contents->complaints,
                 must_strdup(kernel->oversized
                                 ? "kallsyms: it is too large"
                                 : "kallsyms: it is not at hand; give it with --kallsyms"));
    if (!kernel->source || kernel->is_stored)
        return kernel->source ? add_stored(contents, FILE_KALLSYMS, RANK_OBJECT) : NULL;
    AUTO(buf_deinit) struct buf text = {0};
    TRY(file_read(kernel->source, MAX_TABLE_BYTES, &text));
    if (kernel->relocation)
        kallsyms_relocate(&text, kernel->relocation);
    buf_add_char(&text, '\n'); /* a last line without one would be taken for a cut one */
    return add_text(contents, FILE_KALLSYMS, RANK_OBJECT, &text);
}

static struct error *add_jit_log(struct contents *contents, const struct jit_file *file)
{
    if (!file->log.versions.count)
        return NULL;
    contents->counts.jit_logs++;
    const struct recording *recording = &contents->session->recording;
    /* A log may have gigabytes, so one that nothing writes any more is packed from where it is. */
    if (!file->path && recording->is_complete) {
        struct blob blob = {0};
        TRY(store_find(recording->store, file->name, &blob));
        return packer_add(
            &contents->packer,
            (struct member){.name = must_strdup(file->name), .rank = RANK_OBJECT, .blob = blob});
    }
    AUTO(buf_deinit) struct buf bytes = {0};
    TRY(jit_read_file(&contents->session->jit, file, &bytes));
    return add_text(contents, file->name, RANK_OBJECT, &bytes);
}

static struct error *add_jit_logs(struct contents *contents)
{
    VEC_EACH (code, &contents->session->jit.codes) {
        VEC_EACH (process, &(*code)->processes) {
            TRY(add_jit_log(contents, &process->dump));
            TRY(add_jit_log(contents, &process->map));
        }
    }
    jit_warn(&contents->session->jit, &contents->session->recording.warnings);
    return NULL;
}

struct error *contents_collect(struct contents *contents)
{
    struct session *session = contents->session;
    const struct recording *recording = &session->recording;
    if (recording->has_window && recording->original_files.count)
        return error_usage("a perf.data is packed as it is; leave out --since and --until, or cut "
                           "it first with 'dotperf export --format perf'");
    TRY(profile_scan(
        &contents->scanned, session, &session->filter,
        DETAIL_CALLER_FRAMES |
            (recording_has_field(recording, PERF_SAMPLE_BRANCH_STACK) ? DETAIL_BRANCH_FRAMES : 0) |
            (recording_has_field(recording, PERF_SAMPLE_ADDR) ? DETAIL_DATA : 0)));
    TRY(add_kallsyms(contents));
    TRY(add_jit_logs(contents));
    TRY(contents_add_objects(contents));
    return recording->original_files.count ? add_original_files(contents) : add_native(contents);
}

void contents_deinit(struct contents *contents)
{
    profile_deinit(&contents->scanned);
    packer_deinit(&contents->packer);
    manifest_deinit(&contents->manifest);
    string_vec_deinit(&contents->complaints);
    string_vec_deinit(&contents->missing_sources);
    string_vec_deinit(&contents->newer_sources);
}
