#include "analyzer/samples/sideband.h"

#include "analyzer/machine/task_changes.h"
#include "common/text.h"
#include "common/units.h"
#include "format/perf_data.h"

#include <inttypes.h>

/* A `seen_ns` for maps that no sideband record could have replaced. */
#define ALWAYS UINT64_MAX

struct loader {
    struct recording *recording;
    struct machine *machine;
    change_vec changes;
    struct reader reader;
    uint64_t lost_records;
};

static void loader_deinit(struct loader *loader)
{
    vec_deinit(&loader->changes);
    reader_deinit(&loader->reader);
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

static void add_change(struct loader *loader, const struct side_record *side, bool is_snapshot)
{
    uint64_t time_ns = side->origin.time_ns;
    bool is_map = side->type == PERF_RECORD_MMAP || side->type == PERF_RECORD_MMAP2;
    struct file_identity identity = {0};
    if (is_map && !side->map.build_id.size)
        identity = object_index_find(&loader->recording->object_index, &side->map, time_ns);
    if (is_map && side->cpu_mode == PERF_RECORD_MISC_KERNEL)
        add_perf_kernel_map(loader, &side->map);
    else if (side->type == PERF_RECORD_CGROUP)
        recording_name_cgroup(loader->recording, &side->cgroup);
    else if (side->type == PERF_RECORD_KSYMBOL)
        add_kernel_code(loader, &side->ksymbol, time_ns, time_ns);
    else if (side->type != PERF_RECORD_EXIT || loader->recording->is_live ||
             side->task.pid == side->task.tid)
        task_changes_add(&loader->changes, loader->machine, side, identity, is_snapshot);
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

static struct error *load_stream(struct loader *loader, struct stream *stream)
{
    struct recording *recording = loader->recording;
    struct reader *reader = &loader->reader;
    uint64_t last_ns = 0, lost = 0, malformed = 0;
    bool follows_gap = false;
    reader_seek(reader, stream, (struct span){0, stream->blob.size_bytes});
    for (struct record record; reader_next(reader, &record);) {
        struct side_record side;
        bool is_malformed;
        if (!recording_decode_side(recording, stream, record, &side, &is_malformed)) {
            malformed += is_malformed;
            follows_gap |= is_malformed;
            continue;
        }
        if (side.type == PERF_RECORD_LOST)
            lost += side.lost;
        if ((follows_gap || side.type == PERF_RECORD_LOST) && stream->kind == STREAM_SIDEBAND)
            machine_add_gap(loader->machine, (struct gap){last_ns + 1, side.origin.time_ns});
        follows_gap = false;
        last_ns = max_u64(last_ns, side.origin.time_ns);
        add_change(loader, &side, stream->kind == STREAM_SNAPSHOT);
    }
    TRY(reader->error);
    TRY(environment_progress(&recording->environment, NULL, 0));
    if (follows_gap || reader->end == READER_DAMAGED)
        stream->whole_until_ns = 0;
    if (reader->end != READER_AT_END) {
        TRY(stream_verify(stream));
        recording_note_skipped(recording, stream);
    }
    stream->is_verified = true;
    if (malformed)
        recording_damaged(recording, "stream-damaged",
                          "%s has %" PRIu64 " malformed records, which were skipped", stream->label,
                          malformed);
    if (stream->kind == STREAM_SIDEBAND)
        finish_sideband(loader, stream, last_ns, lost);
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
    VEC_EACH (stream, &recording->streams)
        if (stream->kind != STREAM_SAMPLES)
            TRY(load_stream(&loader, stream));
    if (recording->traits.has_kernel_map_records && !recording->kernel_anchor) {
        /* It must come first, so that modules and BPF programs lie over it. */
        add_whole_kernel(&loader);
        struct change whole = *vec_last(&loader.changes);
        memmove(loader.changes.items + 1, loader.changes.items,
                (loader.changes.count - 1) * sizeof(whole));
        loader.changes.items[0] = whole;
    }
    machine_apply(machine, &loader.changes);
    *lost_records = loader.lost_records;
    return NULL;
}
