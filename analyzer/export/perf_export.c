#include "analyzer/export/perf_export.h"

#include "analyzer/export/perf_segments.h"
#include "format/perf_data.h"
#include "format/synthesize.h"

#include <sys/mman.h>

struct export
{
    struct session *session;
    struct destination *destination;
    struct perf_description description;
    const struct profile *profile;
    struct perf_segments segments;
};

static void export_deinit(struct export *export)
{
    perf_segments_deinit(&export->segments);
    perf_description_deinit(&export->description);
}

/* `time_ns` is when the map was made, which its record may no longer say. */
static void put_side_record(const struct export *export, struct side_record *side, uint64_t time_ns,
                            struct buf *out)
{
    if (side->type == PERF_RECORD_MMAP2 && !side->map.build_id.size)
        side->map.build_id =
            object_index_find(&export->session->recording.object_index, &side->map, time_ns)
                .build_id;
    bool is_code = side->type == PERF_RECORD_MMAP2 && (side->map.protection & PROT_EXEC);
    if (side->type == PERF_RECORD_MMAP2 && !is_code && !side->map.build_id.size)
        side->map.build_id = perf_segments_build_id(&export->segments, side->map.path);
    uint64_t sample_type = export->description.attrs.items[0].sample_type;
    side_record_encode(out, sample_type, 1, side);
    struct map_record maps[MAX_ADDED_MAPS];
    size_t count = is_code ? perf_segments_around(&export->segments, &side->map, time_ns, maps) : 0;
    for (size_t i = 0; i < count; i++) {
        struct side_record added = *side;
        added.map = maps[i];
        side_record_encode(out, sample_type, 1, &added);
    }
}

static void put_kernel_map(const struct export *export, const char *name, uint64_t start,
                           uint64_t end, uint64_t offset, struct buf *out)
{
    struct side_record side = {.type = PERF_RECORD_MMAP,
                               .cpu_mode = PERF_RECORD_MISC_KERNEL,
                               .map = {.pid = -1,
                                       .start = start,
                                       .length = end - start,
                                       .file_offset = offset,
                                       .protection = PROT_EXEC,
                                       .path = name}};
    put_side_record(export, &side, 0, out);
}

/* perf wants a map for the kernel, named after a symbol whose address it gives, and one for each
 * module. */
static void put_kernel_maps(const struct export *export, struct buf *out)
{
    const struct kallsyms *kallsyms = &export->session->locator.kernel.table;
    const struct symbol *anchor = kallsyms_by_name(kallsyms, "_stext"),
                        *end = kallsyms_by_name(kallsyms, "_etext");
    if (anchor && end)
        put_kernel_map(export, KERNEL_MAP_NAME "_stext", anchor->start, end->start, anchor->start,
                       out);
    const struct machine *machine = &export->session->machine;
    const struct map_tree *maps = machine_view(machine, 0, 0, 0).kernel.tree;
    VEC_EACH (object, &machine->objects) {
        const struct map *map =
            object->key.kind == OBJECT_MODULE ? map_tree_find(maps, object->load_address) : NULL;
        if (map)
            put_kernel_map(export, object->path, map->start, map->end, 0, out);
    }
    VEC_EACH (symbol, &export->session->recording.derived_symbols)
        put_side_record(
            export, &(struct side_record){.type = PERF_RECORD_KSYMBOL, .ksymbol = *symbol}, 0, out);
}

/* At time 0, as perf writes its own: what changed while /proc was read follows as live records. */
static struct error *put_snapshot(const struct export *export, struct buf *out)
{
    const struct recording *recording = &export->session->recording;
    AUTO(reader_deinit) struct reader reader = {0};
    VEC_EACH (stream, &recording->streams) {
        if (stream->kind != STREAM_SNAPSHOT)
            continue;
        reader_seek(&reader, stream, (struct span){0, stream->blob.size_bytes});
        for (struct record record; reader_next(&reader, &record);) {
            struct side_record side;
            bool is_malformed;
            if (!recording_decode_side(recording, stream, record, &side, &is_malformed) ||
                recording_had_break_by(recording, side.origin.time_ns))
                continue;
            uint64_t time_ns = side.origin.time_ns;
            side.origin.time_ns = 0;
            if (side.type == PERF_RECORD_FORK)
                side.task.is_synthesized = true;
            put_side_record(export, &side, time_ns, out);
        }
        TRY(reader.error);
    }
    return NULL;
}

static void encode_window(void *context, struct window *window)
{
    const struct export *export = context;
    for (struct entry entry = {0}; window_next(window, &entry); entry.sample = (struct sample){0}) {
        /* perf would add the frames of a dump to those that were already unwound from it. */
        if (entry.sample.user_abi && sample_was_unwound(&entry.sample))
            sample_drop_dump(&entry.sample);
        if (entry.event != NO_ID)
            sample_encode(&window->output, export->description.attrs.items[entry.event].sample_type,
                          entry.event + 1, &entry.sample);
        else if (entry.stream->kind != STREAM_SNAPSHOT ||
                 (entry.side.type != PERF_RECORD_FORK &&
                  recording_had_break_by(&export->session->recording, entry.side.origin.time_ns)))
            put_side_record(export, &entry.side, entry.side.origin.time_ns, &window->output);
    }
}

/* Each round lets perf pass on what it has been holding back to sort. */
static struct error *write_round(const struct export *export, const struct buf *records)
{
    const struct perf_event_header round = {.type = RECORD_FINISHED_ROUND, .size = sizeof(round)};
    TRY(destination_write(export->destination, records->data, records->size));
    return destination_write(export->destination, &round, sizeof(round));
}

static struct error *write_window(void *context, struct window *window)
{
    return write_round(context, &window->output);
}

static struct error *write_records(struct export *export)
{
    const struct session *session = export->session;
    AUTO(buf_deinit) struct buf records = {0};
    if (!session->recording.traits.has_kernel_map_records)
        put_kernel_maps(export, &records);
    TRY(put_snapshot(export, &records));
    TRY(write_round(export, &records));
    struct ordered_request request = profile_in_order(export->profile, session);
    request.side_types =
        ~(RECORD_TYPE_BIT(PERF_RECORD_LOST) | RECORD_TYPE_BIT(PERF_RECORD_LOST_SAMPLES));
    TRY(ordered_read_all(&request,
                         &(struct ordered_consumer){export, encode_window, write_window}));
    /* One record with the true total: the ring's own miss what was lost at the very end. */
    struct side_record loss = {.type = PERF_RECORD_LOST, .lost = export->profile->loss.samples};
    records.size = 0;
    if (loss.lost)
        put_side_record(export, &loss, 0, &records);
    return write_round(export, &records);
}

uint32_t perf_export_details(const struct recording *recording)
{
    return DETAIL_SLICES | DETAIL_SIDEBAND_SLICES |
           (perf_segments_are_needed(recording) ? DETAIL_CALLER_FRAMES | DETAIL_NO_INLINED : 0);
}

struct error *perf_export(struct session *session, const struct profile *profile,
                          struct destination *destination)
{
    AUTO(export_deinit)
    struct export export = {.session = session, .destination = destination, .profile = profile};
    perf_segments_init(&export.segments, session, profile);
    perf_description_init(&export.description, session);
    AUTO(buf_deinit) struct buf head = {0}, tail = {0};
    if (destination->path)
        perf_describe_file(&export.description, 0, &head, &tail);
    else
        perf_describe_pipe(&export.description, &head);
    TRY(destination_write(destination, head.data, head.size));
    TRY(write_records(&export));
    if (!destination->path)
        return NULL;
    uint64_t data_bytes = destination->size_bytes - head.size;
    head.size = tail.size = 0;
    perf_describe_file(&export.description, data_bytes, &head, &tail);
    TRY(destination_write(destination, tail.data, tail.size));
    return destination_rewrite_start(destination, &head);
}
