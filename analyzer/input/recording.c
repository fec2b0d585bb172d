#include "analyzer/input/recording.h"

#include "analyzer/input/counted.h"

#include "analyzer/input/folder.h"

#include <inttypes.h>
#include <unistd.h>

struct error *recording_add_spool(struct recording *recording, int *fd)
{
    TRY(spool_create(recording_temporary_folder(recording), fd));
    vec_push(&recording->descriptors, *fd);
    return NULL;
}

void recording_set_layouts(struct recording *recording, bool swapped)
{
    recording->layouts =
        must_reallocarray(recording->layouts, recording->events.count, sizeof(*recording->layouts));
    for (size_t i = 0; i < recording->events.count; i++)
        recording->layouts[i] = record_layout_of(&recording->events.items[i].attr, swapped);
    if (recording->events.count == 1)
        map64_deinit(&recording->event_by_id);
}

bool recording_lists_event(const struct recording *recording, size_t event)
{
    const struct perf_event_attr *attr = &recording->events.items[event].attr;
    return recording->events.count == 1 || attr->type != PERF_TYPE_SOFTWARE ||
           attr->config != PERF_COUNT_SW_DUMMY;
}

void recording_deinit(struct recording *recording)
{
    VEC_EACH (stream, &recording->streams)
        stream_deinit(stream);
    vec_deinit(&recording->streams);
    VEC_EACH (stream, &recording->original_streams)
        stream_deinit(stream);
    vec_deinit(&recording->original_streams);
    counted_destroy(recording->counted);
    store_destroy(recording->store);
    folder_destroy(recording->folder);
    json_decref(recording->excerpt);
    vec_deinit(&recording->breaks);
    spool_deinit(&recording->spool);
    manifest_deinit(&recording->manifest);
    VEC_EACH (file, &recording->original_files) {
        free(file->name);
        blob_deinit(&file->blob);
    }
    vec_deinit(&recording->original_files);
    features_deinit(&recording->features);
    string_vec_deinit(&recording->command_line);
    event_list_deinit(&recording->events);
    free(recording->layouts);
    map64_deinit(&recording->event_by_id);
    object_index_deinit(&recording->object_index);
    vec_deinit(&recording->derived_symbols);
    string_vec_deinit(&recording->derived_names);
    tracing_deinit(&recording->tracing);
    map64_deinit(&recording->cgroup_numbers);
    intern_deinit(&recording->cgroup_paths);
    vec_deinit(&recording->cpu_changes);
    json_decref(recording->missed);
    free(recording->kernel_anchor);
    VEC_EACH (fd, &recording->descriptors)
        close(*fd);
    vec_deinit(&recording->descriptors);
    summary_deinit(&recording->summary);
    warnings_deinit(&recording->warnings);
    *recording = (struct recording){0};
}

bool recording_has_field(const struct recording *recording, uint64_t fields)
{
    VEC_EACH (event, &recording->events)
        if (event->attr.sample_type & fields)
            return true;
    return false;
}

bool recording_was_given_field(const struct recording *recording, uint64_t fields)
{
    VEC_EACH (event, &recording->events)
        if ((event->attr.sample_type & fields) && !event_is_interval(event))
            return true;
    return false;
}

bool recording_follows_maps(const struct recording *recording, bool of_data)
{
    if (!recording->traits.has_one_ring)
        return !of_data || recording_was_given_field(recording, PERF_SAMPLE_ADDR);
    VEC_EACH (event, &recording->events)
        if (of_data ? event->attr.mmap_data : event->attr.mmap || event->attr.mmap2)
            return true;
    return false;
}

void recording_name_cgroup(struct recording *recording, const struct cgroup_record *cgroup)
{
    map64_set(&recording->cgroup_numbers, cgroup->id,
              intern_string(&recording->cgroup_paths, cgroup->path));
}

const char *recording_cgroup_path(const struct recording *recording, uint64_t id)
{
    uint32_t number = map64_get(&recording->cgroup_numbers, id);
    return number == NO_ID ? NULL : intern_text(&recording->cgroup_paths, number);
}

void recording_note_skipped(struct recording *recording, const struct stream *stream)
{
    if (!stream->skipped.count)
        return;
    uint64_t first = stream->skipped.items[0].begin, total = 0;
    VEC_EACH (span, &stream->skipped)
        total += span->end - span->begin;
    if (stream->skipped.count > 1 || !stream->ends_in_torn_record)
        recording_damaged(recording, "stream-damaged",
                          "%s is damaged at offset %" PRIu64 ", and %" PRIu64
                          " bytes were skipped; "
                          "copy the recording again if you can",
                          stream->label, first, total);
    else if (!stream->is_incomplete)
        recording_damaged(recording, "stream-short",
                          "%s ends inside a record, at offset %" PRIu64
                          "; everything before it is used",
                          stream->label, first);
}

bool recording_decode_side(const struct recording *recording, const struct stream *stream,
                           struct record record, struct side_record *side, bool *is_malformed)
{
    uint32_t event = recording_event_of(recording, record);
    struct record_layout layout = recording->layouts[event == NO_ID ? 0 : event];
    bool trust_build_id = stream->kind == STREAM_SNAPSHOT || recording->features.has_build_id_maps;
    if (!side_record_decode(&layout, record, trust_build_id, side, is_malformed)) {
        /* Some writers give the records that they make up no trailer. */
        layout = (struct record_layout){.swapped = layout.swapped};
        if (!*is_malformed || !recording->traits.has_one_ring ||
            !side_record_decode(&layout, record, trust_build_id, side, is_malformed))
            return false;
    }
    if (side->origin.cpu < 0)
        side->origin.cpu = stream->cpu;
    return true;
}
