/* Opens a recording in dotperf's own format, and notes each file that is missing or short. */
#include "analyzer/input/recording.h"

#include "analyzer/input/excerpt.h"
#include "analyzer/input/file_sizes.h"
#include "analyzer/input/perf_data.h"
#include "common/text.h"

#include <errno.h>
#include <inttypes.h>

#define COPY_AGAIN "copy the recording again if you can"

enum { MAX_NAMED_STREAMS = 8 };

static bool is_swapped(const struct recording *recording)
{
    return recording->features.is_big_endian != HOST_IS_BIG_ENDIAN;
}

static struct error *read_description(struct recording *recording)
{
    AUTO(buf_deinit) struct buf text = {0};
    struct error *error = store_load(recording->store, FILE_FEATURES, MAX_METADATA_BYTES, &text);
    if (error)
        return error_advise(error, error->errnum == EACCES
                                       ? "run as the user who recorded it"
                                       : "name the directory that 'dotperf record' wrote");
    TRY(error_context(features_parse(&text, &recording->features), FILE_FEATURES));
    excerpt_read(recording, &text);
    text.size = 0;
    error = store_load(recording->store, FILE_EVLIST, MAX_METADATA_BYTES, &text);
    if (!error)
        error = error_context(evlist_parse(&text, is_swapped(recording), &recording->events),
                              FILE_EVLIST);
    TRY(error_advise(error, "no sample can be read without it, so " COPY_AGAIN));
    recording->features.has_off_cpu &=
        recording->events.count > 1 && event_is_off_cpu(vec_last(&recording->events));
    recording_set_layouts(recording, is_swapped(recording));
    return NULL;
}

/* For files that a reader can do without. Only one that is there and unusable is news. */
static void load_optional(struct recording *recording, const char *name, uint64_t limit_bytes,
                          struct buf *out)
{
    struct error *error = store_load(recording->store, name, limit_bytes, out);
    if (error && error->errnum != ENOENT)
        recording_damaged(recording, "file-unreadable", "%s; going on without it", error->message);
    error_free(error);
}

static void read_command_line(struct recording *recording)
{
    AUTO(buf_deinit) struct buf text = {0};
    load_optional(recording, FILE_CMDLINE, MAX_METADATA_BYTES, &text);
    const char *words = buf_string(&text);
    for (size_t at = 0; at < text.size; at += strlen(words + at) + 1)
        vec_push(&recording->command_line, must_strdup(words + at));
}

static void read_summary(struct recording *recording)
{
    AUTO(buf_deinit) struct buf text = {0};
    recording->has_summary =
        !failed(store_load(recording->store, FILE_SUMMARY, MAX_METADATA_BYTES, &text)) &&
        !failed(summary_parse(&text, &recording->summary));
    if (!recording->has_summary && recording->is_cut_copy)
        return; /* which has been said, and is no fault of the recorder's */
    if (!recording->has_summary)
        recording_damaged(
            recording, "interrupted",
            "the recording is incomplete: its recorder was interrupted or is still running, so "
            "the last moments may be missing; stop a recorder with Ctrl-C or SIGTERM");
    else if (recording->summary.error)
        recording_damaged(recording, "interrupted",
                          "the recording is incomplete, as the capture ended early: %s",
                          recording->summary.error);
}

static void warn_of_stream(struct recording *recording, const struct stream *stream,
                           const struct error *error, uint64_t expected_bytes)
{
    const char *lacking = stream->kind == STREAM_SAMPLES ? "samples" : "names";
    if (error)
        recording_damaged(recording, "stream-missing",
                          "%s is missing%s%s, and %s with it; " COPY_AGAIN, stream->label,
                          error->errnum == ENOENT ? "" : ": ",
                          error->errnum == ENOENT ? "" : error->message, lacking);
    else if (stream->blob.size_bytes < expected_bytes)
        recording_damaged(recording, "stream-short",
                          "%s has %" PRIu64 " of its %" PRIu64
                          " bytes, so %s are missing; " COPY_AGAIN,
                          stream->label, stream->blob.size_bytes, expected_bytes, lacking);
    else
        recording_damaged(recording, "stream-short",
                          "%s is cut off or damaged, so %s may be missing", stream->label, lacking);
}

static struct stream *add_stream(struct recording *recording, enum stream_kind kind, int32_t cpu,
                                 const char *file, uint64_t expected_bytes)
{
    AUTO_FREE char *name = cpu < 0 ? must_strdup(file) : must_asprintf(CPU_FILE, cpu, file);
    vec_push(&recording->streams,
             (struct stream){.kind = kind,
                             .label = cpu < 0 ? must_strdup(file)
                                              : must_asprintf("cpu%d: %s", cpu, file),
                             .cpu = cpu,
                             .swapped = is_swapped(recording)});
    struct stream *stream = vec_last(&recording->streams);
    struct error *error = store_find(recording->store, name, &stream->blob);
    stream->is_incomplete =
        error || stream->blob.size_bytes < expected_bytes || stream->blob.lacks_frames;
    if (stream->is_incomplete && recording->incomplete_streams++ < MAX_NAMED_STREAMS)
        warn_of_stream(recording, stream, error, expected_bytes);
    error_free(error);
    stream_hint_boundary(stream, 0);
    VEC_EACH (frame, &stream->blob.frames)
        if (kind == STREAM_SAMPLES)
            stream_hint_boundary(stream, frame->offset);
    return stream;
}

bool drain_mark_take(struct cursor *cursor, struct drain_mark *mark)
{
    if (cursor->left < sizeof(*mark))
        return false;
    mark->raw_bytes = cursor_u64(cursor);
    mark->time_ns = cursor_u64(cursor);
    mark->sideband_bytes = cursor_u64(cursor);
    return true;
}

/* `samples` is NULL for a CPU that was not sampled. */
static void read_index(struct recording *recording, struct stream *sideband, struct stream *samples)
{
    AUTO_FREE char *name = must_asprintf(CPU_FILE, sideband->cpu, FILE_RAW_INDEX);
    AUTO(buf_deinit) struct buf marks = {0};
    error_free(store_load(recording->store, name, MAX_TABLE_BYTES, &marks));
    struct cursor cursor = cursor_over(marks.data, marks.size, is_swapped(recording));
    for (struct drain_mark mark; drain_mark_take(&cursor, &mark);) {
        if (samples && !samples->blob.stored)
            stream_hint_boundary(samples, mark.raw_bytes);
        if (mark.sideband_bytes <= sideband->blob.size_bytes)
            sideband->whole_until_ns = max_u64(sideband->whole_until_ns, mark.time_ns);
    }
    if (samples && !samples->blob.stored && !marks.size && samples->blob.size_bytes > CHUNK_BYTES)
        samples->chunks.count = 0; /* no hints: it has to be walked */
    const struct cpu_summary *summary = summary_of_cpu(&recording->summary, sideband->cpu);
    if (summary && !recording->summary.error &&
        sideband->blob.size_bytes >= summary->sideband_bytes)
        sideband->whole_until_ns = UINT64_MAX;
}

static void read_ids(struct recording *recording, int32_t cpu)
{
    AUTO_FREE char *name = must_asprintf(CPU_FILE, cpu, FILE_IDS);
    AUTO(buf_deinit) struct buf entries = {0};
    load_optional(recording, name, MAX_METADATA_BYTES, &entries);
    struct cursor cursor = cursor_over(entries.data, entries.size, is_swapped(recording));
    while (cursor.left >= sizeof(struct id_entry)) {
        uint64_t id = cursor_u64(&cursor), event = cursor_u64(&cursor);
        if (event < recording->events.count)
            map64_set(&recording->event_by_id, id, (uint32_t)event);
    }
}

static void add_streams(struct recording *recording)
{
    const struct features *features = &recording->features;
    const struct cpu_summary unknown = {0};
    vec_reserve(&recording->streams, 1 + 2 * features->topology.count);
    add_stream(recording, STREAM_SNAPSHOT, -1, FILE_TASKS, recording->summary.tasks_bytes);
    VEC_EACH (place, &features->topology) {
        const struct cpu_summary *summary = summary_of_cpu(&recording->summary, place->cpu);
        add_stream(recording, STREAM_SIDEBAND, place->cpu, FILE_SIDEBAND,
                   (summary ? summary : &unknown)->sideband_bytes);
    }
    for (size_t i = 0; i < features->topology.count; i++) {
        int32_t cpu = features->topology.items[i].cpu;
        const struct cpu_summary *summary = summary_of_cpu(&recording->summary, cpu);
        struct stream *samples = NULL;
        if (idset_has(&features->sampled_cpus, cpu))
            samples = add_stream(recording, STREAM_SAMPLES, cpu, FILE_RAW,
                                 (summary ? summary : &unknown)->raw_bytes);
        if (samples && recording->events.count > 1)
            read_ids(recording, cpu);
        read_index(recording, &recording->streams.items[1 + i], samples);
    }
    if (recording->incomplete_streams > MAX_NAMED_STREAMS)
        recording_damaged(recording, "stream-short",
                          "%zu more files of records are missing or short",
                          recording->incomplete_streams - MAX_NAMED_STREAMS);
    /* With several events and no ids at all, no sample may pass for the first event's. */
    if (recording->events.count > 1 && !recording->event_by_id.count)
        map64_set(&recording->event_by_id, 0, 0);
}

static void load_tracing_file(struct recording *recording, const char *file, struct buf *text)
{
    AUTO_FREE char *name = must_asprintf(DIR_TRACING "/%s", file);
    load_optional(recording, name, MAX_METADATA_BYTES, text);
    buf_string(text);
}

static void read_tracing(struct recording *recording)
{
    struct tracing *tracing = &recording->tracing;
    AUTO(intern_deinit) struct intern seen = {0};
    VEC_EACH (event, &recording->events) {
        uint32_t count = intern_count(&seen);
        if (!event->tracepoint || strstr(event->tracepoint, "..") ||
            intern_string(&seen, event->tracepoint) < count)
            continue;
        AUTO_FREE char *file = must_asprintf("events/%s/format", event->tracepoint);
        vec_push(&tracing->formats,
                 (struct tracepoint_format){
                     .system = must_strndup(event->tracepoint, strcspn(event->tracepoint, "/"))});
        load_tracing_file(recording, file, &vec_last(&tracing->formats)->text);
    }
    if (!tracing->formats.count)
        return;
    load_tracing_file(recording, "events/header_page", &tracing->header_page);
    load_tracing_file(recording, "events/header_event", &tracing->header_event);
    load_tracing_file(recording, "printk_formats", &tracing->printk_formats);
    tracing->is_big_endian = recording->features.is_big_endian;
    tracing->long_bytes = strstr(tracing->header_page.data, "commit;\toffset:8;\tsize:4;") ? 4 : 8;
}

static void read_missed(struct recording *recording)
{
    AUTO(buf_deinit) struct buf text = {0};
    load_optional(recording, FILE_MISSED, MAX_METADATA_BYTES, &text);
    recording->missed = json_array();
    char *rest = buf_string(&text);
    for (const char *line; (line = text_next_line(&rest));)
        json_array_append_new(recording->missed, json_loads(line, 0, NULL));
    if (recording->summary.keeper_was_stopped)
        json_array_append_new(recording->missed,
                              json_pack("{ss sn ss}", "path", "any others", "build_id", "reason",
                                        "the keeper did not finish"));
}

void features_take_change(struct features *features, const struct cpu_change *change)
{
    if (change->is_covered)
        features_add_cpu(features, change->place);
    if (change->is_covered && change->is_sampled)
        idset_add(&features->sampled_cpus, change->place.cpu);
}

static void read_hotplug(struct recording *recording)
{
    AUTO(buf_deinit) struct buf text = {0};
    load_optional(recording, FILE_HOTPLUG, MAX_METADATA_BYTES, &text);
    char *rest = buf_string(&text);
    struct cpu_change change;
    for (const char *line; (line = text_next_line(&rest));) {
        if (!cpu_change_parse(line, &change))
            continue;
        vec_push(&recording->cpu_changes, change);
        features_take_change(&recording->features, &change);
    }
}

/* Turns the counters that a group's leader read into samples of each member. */
static struct error *spread_counters(struct recording *recording)
{
    VEC_EACH (stream, &recording->streams) {
        struct stream original = *stream;
        original.label = must_strdup(stream->label);
        original.blob = blob_copy(&stream->blob);
        memset(&original.chunks, 0, sizeof(original.chunks));
        VEC_EACH (chunk, &stream->chunks)
            vec_push(&original.chunks, *chunk);
        vec_push(&recording->original_streams, original);
        TRY(stream_verify(stream));
        recording_note_skipped(recording, stream);
    }
    TRY(perf_normalize(recording));
    VEC_EACH (stream, &recording->streams) {
        stream->chunks.count = stream->skipped.count = 0;
        TRY(stream_verify(stream));
    }
    return NULL;
}

struct error *native_open(struct recording *recording)
{
    TRY(read_description(recording));
    read_command_line(recording);
    read_summary(recording);
    summary_check_sizes(recording);
    read_hotplug(recording);
    add_streams(recording);
    read_tracing(recording);
    read_missed(recording);
    AUTO(buf_deinit) struct buf index = {0};
    load_optional(recording, FILE_OBJECT_INDEX, MAX_TABLE_BYTES, &index);
    object_index_parse(&recording->object_index, buf_string(&index));
    return recording_has_field(recording, PERF_SAMPLE_READ) ? spread_counters(recording) : NULL;
}
