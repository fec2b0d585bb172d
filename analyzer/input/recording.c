#include "analyzer/input/recording.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>

struct error *recording_open(struct recording *recording, const char *path)
{
    *recording = (struct recording){.name = path, .is_complete = true};
    int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0 && errno == ENOENT)
        return error_new(
            "there is no recording at %s; make one with 'dotperf record', or name one with -i",
            path);
    if (fd < 0 && errno == ENOTDIR)
        return error_new("%s is not a recording; name the directory that 'dotperf record' wrote",
                         path);
    if (fd < 0)
        return error_advise(error_errno("cannot open %s", path), "run as the user who recorded it");
    recording->store = directory_store_create(fd);
    return error_context(native_open(recording), "%s", path);
}

void recording_deinit(struct recording *recording)
{
    VEC_EACH (stream, &recording->streams)
        stream_deinit(stream);
    vec_deinit(&recording->streams);
    if (recording->store)
        recording->store->destroy(recording->store);
    features_deinit(&recording->features);
    string_vec_deinit(&recording->command_line);
    event_list_deinit(&recording->events);
    free(recording->layouts);
    map64_deinit(&recording->event_by_id);
    object_index_deinit(&recording->object_index);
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
    bool trust_build_id = stream->kind == STREAM_SNAPSHOT || recording->features.has_build_id_maps;
    if (!side_record_decode(&recording->layouts[event == NO_ID ? 0 : event], record, trust_build_id,
                            side, is_malformed))
        return false;
    if (side->origin.cpu < 0)
        side->origin.cpu = stream->cpu;
    return true;
}
