#include "analyzer/export/perf_export.h"

#include "analyzer/derived/off_cpu.h"
#include "analyzer/export/perf_segments.h"
#include "analyzer/samples/ordered.h"
#include "format/perf_data.h"
#include "format/synthesize.h"

#include <sys/mman.h>

struct export
{
    struct analysis *analysis;
    struct destination *destination;
    struct perf_description description;
    struct resolver **resolvers; /* by worker */
    struct perf_segments segments;
};

static void export_deinit(struct export *export)
{
    for (size_t i = 0; i < export->analysis->threads; i++)
        resolver_destroy(export->resolvers[i]);
    free(export->resolvers);
    perf_segments_deinit(&export->segments);
    perf_description_deinit(&export->description);
}

/* `time_ns` is when the map was made, which its record may no longer say. */
static void put_side_record(const struct export *export, struct side_record *side, uint64_t time_ns,
                            struct buf *out)
{
    if (side->type == PERF_RECORD_MMAP2 && !side->map.build_id.size)
        side->map.build_id =
            object_index_find(&export->analysis->recording.object_index, &side->map, time_ns)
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
    const struct kallsyms *kallsyms = &export->analysis->locator.kernel.table;
    const struct symbol *anchor = kallsyms_by_name(kallsyms, "_stext"),
                        *end = kallsyms_by_name(kallsyms, "_etext");
    if (anchor && end)
        put_kernel_map(export, KERNEL_MAP_NAME "_stext", anchor->start, end->start, anchor->start,
                       out);
    const struct machine *machine = &export->analysis->machine;
    const struct map_tree *maps = machine_view(machine, 0, 0, 0).kernel.tree;
    VEC_EACH (object, &machine->objects) {
        const struct map *map =
            object->key.kind == OBJECT_MODULE ? map_tree_find(maps, object->load_address) : NULL;
        if (map)
            put_kernel_map(export, object->path, map->start, map->end, 0, out);
    }
    for (enum wait_state state = 0;
         export->analysis->recording.features.has_off_cpu && state < WAIT_STATES; state++)
        put_side_record(
            export,
            &(struct side_record){.type = PERF_RECORD_KSYMBOL, .ksymbol = wait_symbols[state]}, 0,
            out);
}

/* At time 0, as perf writes its own: what changed while /proc was read follows as live records. */
static struct error *put_snapshot(const struct export *export, struct buf *out)
{
    const struct recording *recording = &export->analysis->recording;
    AUTO(reader_deinit) struct reader reader = {0};
    VEC_EACH (stream, &recording->streams) {
        if (stream->kind != STREAM_SNAPSHOT)
            continue;
        reader_seek(&reader, stream, (struct span){0, stream->blob.size_bytes});
        for (struct record record; reader_next(&reader, &record);) {
            struct side_record side;
            bool is_malformed;
            if (!recording_decode_side(recording, stream, record, &side, &is_malformed))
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

static void format_record(void *context, size_t worker, const struct stream *stream,
                          struct record record, struct buf *out)
{
    const struct export *export = context;
    const struct analysis *analysis = export->analysis;
    if (record.type != PERF_RECORD_SAMPLE) {
        struct side_record side;
        bool is_malformed,
            is_loss = record.type == PERF_RECORD_LOST || record.type == PERF_RECORD_LOST_SAMPLES;
        if (stream->kind != STREAM_SNAPSHOT && !is_loss &&
            recording_decode_side(&analysis->recording, stream, record, &side, &is_malformed))
            put_side_record(export, &side, side.origin.time_ns, out);
        return;
    }
    if (!export->resolvers[worker])
        export->resolvers[worker] = analysis_create_resolver(analysis);
    struct sample sample = {0};
    struct selected selected;
    if (analysis_select(analysis, export->resolvers[worker], stream, record, &sample, &selected))
        sample_encode(out, export->description.attrs.items[selected.event].sample_type,
                      selected.event + 1, &sample);
}

/* Each round lets perf pass on what it has been holding back to sort. */
static struct error *write_round(void *context, const struct buf *records)
{
    struct destination *destination = ((struct export *)context)->destination;
    const struct perf_event_header round = {.type = RECORD_FINISHED_ROUND, .size = sizeof(round)};
    TRY(destination_write(destination, records->data, records->size));
    return destination_write(destination, &round, sizeof(round));
}

static struct error *write_records(struct export *export)
{
    const struct analysis *analysis = export->analysis;
    AUTO(buf_deinit) struct buf records = {0};
    if (!analysis->recording.is_perf_data)
        put_kernel_maps(export, &records);
    TRY(put_snapshot(export, &records));
    TRY(write_round(export, &records));
    const struct merge_consumer consumer = {export, format_record, write_round};
    TRY(merge_run(&analysis->recording, &analysis->profile, &consumer, analysis->threads));
    /* One record with the true total: the ring's own miss what was lost at the very end. */
    struct side_record loss = {.type = PERF_RECORD_LOST, .lost = analysis->loss.samples};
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

struct error *perf_export(struct analysis *analysis, struct destination *destination)
{
    AUTO(export_deinit)
    struct export export = {.analysis = analysis,
                            .destination = destination,
                            .resolvers = must_calloc(analysis->threads, sizeof(struct resolver *))};
    perf_segments_init(&export.segments, analysis);
    perf_description_init(&export.description, analysis);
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
