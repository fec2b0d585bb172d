#include "analyzer/samples/sideband.h"

#include "analyzer/machine/change_parts.h"
#include "analyzer/machine/task_changes.h"
#include "common/parallel.h"
#include "common/text.h"
#include "common/units.h"
#include "format/perf_data.h"

#include <inttypes.h>

/* A `seen_ns` for maps that no sideband record could have replaced. */
#define ALWAYS UINT64_MAX

/* Less than this is read before a thread could start. */
#define PARALLEL_BYTES (256 * KIB)

/* What a job has learned of one stream, beside its changes. */
struct stream_notes {
    struct stream *stream;
    struct buf held; /* the records that change more than tasks */
    uint64_t last_ns, lost, malformed;
    bool ends_in_gap;
    enum reader_end end;
    struct error *error;
};

struct loader {
    struct recording *recording;
    struct machine *machine;
    change_vec changes;             /* that are not of tasks */
    VEC(struct stream_notes) notes; /* of each stream but those of samples */
    change_parts parts;             /* likewise */
    uint64_t lost_records;
};

static void loader_deinit(struct loader *loader)
{
    vec_deinit(&loader->changes);
    VEC_EACH (notes, &loader->notes) {
        buf_deinit(&notes->held);
        error_free(notes->error);
    }
    vec_deinit(&loader->notes);
    change_parts_deinit(&loader->parts);
}

static void add_kernel_map(struct loader *loader, uint64_t time_ns, struct map map)
{
    vec_push(&loader->changes,
             (struct change){.time_ns = time_ns, .kind = CHANGE_KERNEL_MAP, .map = map});
}

static void add_whole_kernel(struct loader *loader)
{
    add_kernel_map(loader, 0,
                   (struct map){.end = UINT64_MAX, .seen_ns = ALWAYS, .object = OBJECT_KERNEL});
}

static void add_module(struct loader *loader, const char *name, uint64_t start, uint64_t size)
{
    struct objects *objects = &loader->machine->objects;
    uint32_t object = objects_add(objects, &(struct object_key){.kind = OBJECT_MODULE}, name, 0);
    objects->items[object].load_address = start;
    add_kernel_map(loader, 0,
                   (struct map){start, end_of_range(start, size), 0, ALWAYS, object, MAP_OF_DATA});
}

/* perf's record of the kernel, "[kernel.kallsyms]SYMBOL", or of a module, by its name or its file.
 */
static void add_perf_kernel_map(struct loader *loader, const struct map_record *map)
{
    struct recording *recording = loader->recording;
    if (text_starts_with(map->path, KERNEL_MAP_NAME)) {
        free(recording->kernel_anchor);
        recording->kernel_anchor = must_strdup(map->path + strlen(KERNEL_MAP_NAME));
        recording->kernel_anchor_address = map->file_offset;
        recording->kernel_end = map->length ? end_of_range(map->start, map->length) : UINT64_MAX;
        if (map->build_id.size)
            recording->features.kernel_build_id = map->build_id;
        add_kernel_map(
            loader, 0,
            (struct map){map->start, recording->kernel_end, 0, ALWAYS, OBJECT_KERNEL, MAP_OF_DATA});
    } else if (map->path[0] == '[') {
        add_module(loader, map->path, map->start, map->length);
    } else if (map->path[0] == '/') {
        const char *file = path_base(map->path);
        AUTO_FREE char *name = must_asprintf("[%.*s]", (int)strcspn(file, "."), file);
        for (char *dash = name; (dash = strchr(dash, '-'));)
            *dash = '_';
        add_module(loader, name, map->start, map->length);
    }
}

static int compare_starts(const void *a, const void *b)
{
    return compare_u64(((const struct change *)a)->map.start,
                       ((const struct change *)b)->map.start);
}

/*
 * "NAME SIZE USERS DEPENDENCIES STATE ADDRESS". The size counts data, which may lie elsewhere, so
 * modules can seem to overlap; adding them from the bottom up lets each keep its own start.
 */
static void add_kernel_and_modules(struct loader *loader)
{
    add_whole_kernel(loader);
    AUTO(buf_deinit) struct buf text = {0};
    error_free(store_load(loader->recording->store, FILE_MODULES, MAX_TABLE_BYTES, &text));
    char *rest = buf_string(&text);
    for (const char *line; (line = text_next_line(&rest));) {
        AUTO(string_vec_deinit) string_vec fields = {0};
        text_split(line, " \t", &fields);
        uint64_t size, start;
        if (fields.count < 6 || !parse_decimal(fields.items[1], &size) ||
            !parse_number(fields.items[5], &start) || !start)
            continue;
        AUTO_FREE char *name = must_asprintf("[%s]", fields.items[0]);
        add_module(loader, name, start, size);
    }
    vec_sort(&loader->changes, compare_starts);
}

static void add_kernel_code(struct loader *loader, const struct ksymbol_record *code,
                            uint64_t time_ns, uint64_t seen_ns)
{
    /* Nothing runs at an address that was given up until another record announces new code there.
     */
    if (code->flags & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER)
        return;
    const struct object_key key = {.kind = code->kind == PERF_RECORD_KSYMBOL_TYPE_BPF
                                               ? OBJECT_BPF_PROGRAM
                                               : OBJECT_TRAMPOLINE};
    add_kernel_map(loader, time_ns,
                   (struct map){code->start, end_of_range(code->start, code->length), -code->start,
                                seen_ns,
                                objects_add(&loader->machine->objects, &key, code->name, time_ns),
                                MAP_OF_DATA});
}

static bool is_map(const struct side_record *side)
{
    return side->type == PERF_RECORD_MMAP || side->type == PERF_RECORD_MMAP2;
}

static bool must_be_held(const struct side_record *side)
{
    return (is_map(side) && side->cpu_mode == PERF_RECORD_MISC_KERNEL) ||
           side->type == PERF_RECORD_CGROUP || side->type == PERF_RECORD_KSYMBOL;
}

static void add_held(struct loader *loader, const struct stream_notes *notes)
{
    for (size_t offset = 0; offset < notes->held.size;) {
        struct record record =
            record_at((const uint8_t *)notes->held.data + offset, notes->stream->swapped);
        offset += record.size;
        struct side_record side;
        bool is_malformed;
        if (!recording_decode_side(loader->recording, notes->stream, record, &side, &is_malformed))
            continue;
        if (side.type == PERF_RECORD_CGROUP)
            recording_name_cgroup(loader->recording, &side.cgroup);
        else if (side.type == PERF_RECORD_KSYMBOL)
            add_kernel_code(loader, &side.ksymbol, side.origin.time_ns, side.origin.time_ns);
        else
            add_perf_kernel_map(loader, &side.map);
    }
}

static void add_task_change(const struct recording *recording, struct change_part *part,
                            const struct side_record *side, bool is_snapshot)
{
    struct file_identity identity = {0};
    if (is_map(side) && !side->map.build_id.size)
        identity = object_index_find(&recording->object_index, &side->map, side->origin.time_ns);
    if (side->type != PERF_RECORD_EXIT || recording->is_live || side->task.pid == side->task.tid)
        task_changes_add(&part->changes, &part->numbering, side, identity, is_snapshot);
}

static struct error *read_stream(void *context, size_t index, size_t worker)
{
    (void)worker;
    const struct loader *loader = context;
    struct stream_notes notes = loader->notes.items[index];
    const struct stream *stream = notes.stream;
    struct change_part part = {0};
    objects_init(&part.numbering.objects);
    AUTO(reader_deinit) struct reader reader = {0};
    reader_seek(&reader, stream, (struct span){0, stream->blob.size_bytes});
    for (struct record record; reader_next(&reader, &record);) {
        struct side_record side;
        bool is_malformed;
        if (!recording_decode_side(loader->recording, stream, record, &side, &is_malformed)) {
            notes.malformed += is_malformed;
            notes.ends_in_gap |= is_malformed;
            continue;
        }
        if (side.type == PERF_RECORD_LOST)
            notes.lost += side.lost;
        if ((notes.ends_in_gap || side.type == PERF_RECORD_LOST) && stream->kind == STREAM_SIDEBAND)
            machine_add_gap(&part.numbering, (struct gap){notes.last_ns + 1, side.origin.time_ns});
        notes.ends_in_gap = false;
        notes.last_ns = max_u64(notes.last_ns, side.origin.time_ns);
        if (must_be_held(&side))
            buf_add(&notes.held, record.bytes, record.size);
        else
            add_task_change(loader->recording, &part, &side, stream->kind == STREAM_SNAPSHOT);
    }
    notes.end = reader.end;
    notes.error = reader.error;
    reader.error = NULL;
    loader->notes.items[index] = notes;
    loader->parts.items[index] = part;
    return NULL;
}

/* The kernel's counter tells of a loss at the very end, for which it wrote no record. */
static void finish_sideband(struct loader *loader, const struct stream *stream, uint64_t last_ns,
                            uint64_t lost)
{
    const struct cpu_summary *summary = summary_of_cpu(&loader->recording->summary, stream->cpu);
    uint64_t counted = summary ? summary->lost_sideband : 0;
    uint64_t whole_until_ns = counted > lost ? last_ns : max_u64(last_ns, stream->whole_until_ns);
    if (whole_until_ns < UINT64_MAX)
        machine_add_gap(loader->machine, (struct gap){whole_until_ns + 1, UINT64_MAX});
    loader->lost_records += max_u64(lost, counted);
}

static struct error *finish_stream(struct loader *loader, struct stream_notes *notes)
{
    struct recording *recording = loader->recording;
    struct stream *stream = notes->stream;
    struct error *error = notes->error;
    notes->error = NULL;
    TRY(error);
    add_held(loader, notes);
    if (notes->ends_in_gap || notes->end == READER_DAMAGED)
        stream->whole_until_ns = 0;
    if (notes->end != READER_AT_END) {
        TRY(stream_verify(stream));
        recording_note_skipped(recording, stream);
    }
    stream->is_verified = true;
    if (notes->malformed)
        recording_damaged(recording, "stream-damaged",
                          "%s has %" PRIu64 " malformed records, which were skipped", stream->label,
                          notes->malformed);
    if (stream->kind == STREAM_SIDEBAND)
        finish_sideband(loader, stream, notes->last_ns, notes->lost);
    /* Nothing reads the copy again, and it is as large as the model that comes next. */
    if (stream->kind == STREAM_EXTRACT) {
        blob_deinit(&stream->blob);
        stream->chunks.count = 0;
    }
    return NULL;
}

static void add_break(struct loader *loader, struct span missing)
{
    if (missing.begin < missing.end)
        machine_add_gap(loader->machine, (struct gap){missing.begin + 1, missing.end});
    vec_push(&loader->changes, (struct change){.time_ns = missing.end, .kind = CHANGE_BREAK});
}

struct error *sideband_load(struct recording *recording, struct machine *machine,
                            uint64_t *lost_records)
{
    AUTO(loader_deinit) struct loader loader = {.recording = recording, .machine = machine};
    if (!recording->traits.has_kernel_map_records && !machine->last_maps_id)
        add_kernel_and_modules(&loader);
    VEC_EACH (symbol, &recording->derived_symbols)
        add_kernel_code(&loader, symbol, 0, ALWAYS);
    VEC_EACH (missing, &recording->breaks)
        add_break(&loader, *missing);
    struct environment environment = recording->environment;
    uint64_t bytes = 0;
    VEC_EACH (stream, &recording->streams) {
        if (stream->kind != STREAM_SAMPLES) {
            vec_push(&loader.notes, (struct stream_notes){.stream = stream});
            bytes += stream->blob.size_bytes;
        }
    }
    environment.threads = bytes < PARALLEL_BYTES ? 1 : environment.threads;
    vec_extend(&loader.parts, loader.notes.count);
    TRY(parallel_work(&environment, NULL, loader.notes.count, read_stream, &loader));
    VEC_EACH (notes, &loader.notes)
        TRY(finish_stream(&loader, notes));
    if (recording->traits.has_kernel_map_records && !recording->kernel_anchor) {
        /* It must come first, so that modules and BPF programs lie over it. */
        add_whole_kernel(&loader);
        struct change whole = *vec_last(&loader.changes);
        memmove(loader.changes.items + 1, loader.changes.items,
                (loader.changes.count - 1) * sizeof(whole));
        loader.changes.items[0] = whole;
    }
    change_parts_apply(&loader.parts, &loader.changes, machine, environment.threads);
    *lost_records = loader.lost_records;
    return NULL;
}
