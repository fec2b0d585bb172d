#include "analyzer/input/joiner.h"

#include "common/file.h"
#include "common/text.h"

#include <fcntl.h>
#include <unistd.h>

/* A reboot moves the two clocks further apart than this, and so does a suspend. */
#define MOST_DRIFT_NS (2 * NS_PER_SECOND)
#define MOST_COPIED_BYTES (128 * MIB)
#define WORTH_A_DESCRIPTOR_BYTES (256 * KIB)

enum { MOST_HELD_FILES = 256, MOST_KEPT_DEPTH = 5 };

/* Their lines hold for the whole recording, and later segments repeat many. */
static const char *const table_names[] = {FILE_OBJECT_INDEX, FILE_MISSED, FILE_HOTPLUG, FILE_WAITS};
enum { TABLE_WAITS = 3 }; /* only the first segment has any news in it */

struct added_cpu {
    struct stream raw, sideband;
    VEC(struct drain_mark) marks;
};

/* One segment, while it is being read. */
struct addition {
    struct joiner *joiner;
    const struct segment *segment;
    struct segment_state state;
    json_t *description;
    struct features features;
    struct buf evlist;
    bool has_summary, lacks_sideband, lacks_samples;
    struct summary summary;
    uint64_t whole_until_ns;
    struct stream tasks;
    VEC(struct added_cpu) cpus; /* as in the topology */
};

static void addition_deinit(struct addition *added)
{
    json_decref(added->description);
    features_deinit(&added->features);
    buf_deinit(&added->evlist);
    summary_deinit(&added->summary);
    stream_deinit(&added->tasks);
    VEC_EACH (cpu, &added->cpus) {
        stream_deinit(&cpu->raw);
        stream_deinit(&cpu->sideband);
        vec_deinit(&cpu->marks);
    }
    vec_deinit(&added->cpus);
}

bool events_are_paired(const struct event_list *events)
{
    VEC_EACH (event, events)
        if (event->source_of || event_is_off_cpu(event))
            return true;
    return false;
}

static bool is_swapped(const struct features *features)
{
    return features->is_big_endian != HOST_IS_BIG_ENDIAN;
}

static struct error *load(const struct addition *added, const char *name, uint64_t limit_bytes,
                          struct buf *out)
{
    AUTO_FREE char *path = must_asprintf("%s/%s", added->segment->name, name);
    return store_load(added->joiner->folder, path, limit_bytes, out);
}

static bool is_gone(const struct addition *added)
{
    return faccessat(added->joiner->folder->dir_fd, added->segment->name, F_OK, 0) < 0;
}

static void note_damage(struct addition *added, const char *code, const char *what)
{
    AUTO_FREE char *message = must_asprintf("segment %s %s", added->segment->name, what);
    json_array_append_new(added->joiner->damage,
                          json_pack("{ss so}", "code", code, "message", json_name(message)));
}

/* Makes a file outlive its name: by a descriptor while those last, and if it is small by a copy. */
static void pin(struct joiner *joiner, struct blob *blob)
{
    struct recording *recording = joiner->recording;
    blob = blob->stored ? blob->stored : blob;
    if (!blob->path)
        return;
    AUTO(buf_deinit) struct buf bytes = {0};
    struct blob pinned = {0};
    struct stat status;
    if (blob->size_bytes >= WORTH_A_DESCRIPTOR_BYTES &&
        recording->descriptors.count < MOST_HELD_FILES) {
        int fd = file_open_regular(blob->fd, blob->path, &status);
        if (fd < 0)
            return;
        vec_push(&recording->descriptors, fd);
        blob_add_extent(&pinned, fd, 0, blob->size_bytes);
    } else if (failed(blob_load(blob, MOST_COPIED_BYTES - joiner->copied_bytes, &bytes)) ||
               failed(spool_append(&recording->spool, bytes.data, bytes.size, &pinned))) {
        blob_deinit(&pinned);
        return;
    }
    joiner->copied_bytes += bytes.size;
    blob_deinit(blob);
    *blob = pinned;
}

static struct error *describe(struct addition *added)
{
    AUTO(buf_deinit) struct buf text = {0}, summary = {0};
    TRY(load(added, FILE_FEATURES, MAX_METADATA_BYTES, &text));
    TRY(error_context(features_parse(&text, &added->features), FILE_FEATURES));
    TRY(json_parse_object(&text, &added->description));
    TRY(load(added, FILE_EVLIST, MAX_METADATA_BYTES, &added->evlist));
    AUTO(event_list_deinit) struct event_list events = {0};
    if (!added->joiner->count ||
        strcmp(buf_string(&added->evlist), buf_string(&added->joiner->evlist)) != 0)
        TRY(error_context(evlist_parse(&added->evlist, is_swapped(&added->features), &events),
                          FILE_EVLIST));
    added->has_summary = !failed(load(added, FILE_SUMMARY, MAX_METADATA_BYTES, &summary)) &&
                         !failed(summary_parse(&summary, &added->summary));
    added->state.may_be_open &= !added->has_summary;
    if (!added->summary.start_ns)
        added->summary.start_ns = clock_time_of(&added->features, added->segment->start_wall_ns);
    text.size = 0;
    error_free(load(added, FILE_HOTPLUG, MAX_METADATA_BYTES, &text));
    char *rest = buf_string(&text);
    struct cpu_change change;
    for (const char *line; (line = text_next_line(&rest));)
        if (cpu_change_parse(line, &change))
            features_take_change(&added->features, &change);
    return NULL;
}

static json_t *settings_of(const json_t *description)
{
    json_t *settings = json_deep_copy(description);
    json_object_del(settings, "clock");
    json_object_del(settings, "segment");
    json_object_del(settings, "unattached_threads");
    return settings;
}

/* Within one boot, times, PIDs, ids and kernel addresses mean the same to every recorder. */
static bool can_follow(struct joiner *joiner, struct addition *added)
{
    const struct features *old = &joiner->latest, *new = &added->features;
    if (strcmp(buf_string(&added->evlist), buf_string(&joiner->evlist)) != 0 ||
        old->is_big_endian != new->is_big_endian)
        return false;
    if (segment_continues(&joiner->last, added->segment))
        return true;
    /* Waits and counters would be carried across the gap. */
    if (events_are_paired(&joiner->events) || features_require(new, REQUIRES_GROUP_READS))
        return false;
    AUTO_JSON json_t *ours = settings_of(joiner->description),
                     *theirs = settings_of(added->description);
    uint64_t drift_ns = (new->wall_ns - new->clock_ns) - (old->wall_ns - old->clock_ns);
    return joiner->last.run == added->segment->run ||
           (json_equal(ours, theirs) && drift_ns + MOST_DRIFT_NS <= 2 * MOST_DRIFT_NS &&
            added->summary.start_ns >= joiner->summary.end_ns);
}

/* False if it is missing, or shorter than it should be. */
static bool find_stream(struct addition *added, int32_t cpu, const char *file,
                        uint64_t expected_bytes, struct stream *stream)
{
    const char *name = added->segment->name;
    AUTO_FREE char *path = cpu < 0 ? must_asprintf("%s/%s", name, file)
                                   : must_asprintf("%s/" CPU_FILE, name, cpu, file);
    stream->swapped = is_swapped(&added->features);
    if (failed(store_find(added->joiner->folder, path, &stream->blob)))
        return false;
    if (added->state.may_vanish)
        pin(added->joiner, &stream->blob);
    return stream->blob.size_bytes >= expected_bytes && !stream->blob.lacks_frames;
}

/* A torn record would swallow the start of the next segment. False if anything was cut off. */
static bool keep_whole_records(struct stream *stream, bool stops_at_damage)
{
    bool is_whole = !failed(stream_verify(stream)) && !stream->skipped.count;
    if (stream->skipped.count &&
        (stops_at_damage || vec_last(&stream->skipped)->end == stream->blob.size_bytes))
        blob_truncate(
            &stream->blob,
            (stops_at_damage ? stream->skipped.items : vec_last(&stream->skipped))->begin);
    return is_whole;
}

static void read_marks(struct addition *added, int32_t number, struct added_cpu *cpu)
{
    AUTO_FREE char *name = must_asprintf(CPU_FILE, number, FILE_RAW_INDEX);
    AUTO(buf_deinit) struct buf bytes = {0};
    error_free(load(added, name, MAX_TABLE_BYTES, &bytes));
    struct cursor cursor = cursor_over(bytes.data, bytes.size, is_swapped(&added->features));
    for (struct drain_mark mark; drain_mark_take(&cursor, &mark);) {
        vec_push(&cpu->marks, mark);
        if (!cpu->raw.blob.stored)
            stream_hint_boundary(&cpu->raw, mark.raw_bytes);
    }
}

/* The last mark, up to a time, all of whose records are there. */
static struct drain_mark last_mark(const struct added_cpu *cpu, uint64_t until_ns,
                                   bool with_samples)
{
    struct drain_mark last = {0};
    VEC_EACH (mark, &cpu->marks)
        if (mark->time_ns <= until_ns && mark->sideband_bytes <= cpu->sideband.blob.size_bytes &&
            (!with_samples || mark->raw_bytes <= cpu->raw.blob.size_bytes))
            last = *mark;
    return last;
}

static bool is_offline(const struct addition *added, const struct added_cpu *cpu)
{
    return !cpu->marks.count && !cpu->raw.blob.size_bytes && added->cpus.count > 1 &&
           added->has_summary;
}

static void read_cpu(struct addition *added, int32_t number, struct added_cpu *cpu)
{
    const struct cpu_summary unknown = {0}, *sizes = summary_of_cpu(&added->summary, number);
    bool is_closed = sizes && !added->summary.error;
    sizes = sizes ? sizes : &unknown;
    bool has_samples = !idset_has(&added->features.sampled_cpus, number) ||
                       find_stream(added, number, FILE_RAW, sizes->raw_bytes, &cpu->raw),
         has_sideband =
             find_stream(added, number, FILE_SIDEBAND, sizes->sideband_bytes, &cpu->sideband);
    has_sideband &= keep_whole_records(&cpu->sideband, true);
    VEC_EACH (frame, &cpu->raw.blob.frames)
        stream_hint_boundary(&cpu->raw, frame->offset);
    if (!is_closed || !has_sideband || cpu->raw.blob.size_bytes > CHUNK_BYTES)
        read_marks(added, number, cpu);
    if (!added->state.may_be_open && (!is_closed || cpu->raw.blob.size_bytes != sizes->raw_bytes))
        has_samples &= keep_whole_records(&cpu->raw, false);
    added->lacks_samples |= is_closed && !has_samples;
    added->lacks_sideband |= is_closed && !has_sideband;
    if (!has_sideband || (!is_closed && !is_offline(added, cpu)))
        added->whole_until_ns =
            min_u64(added->whole_until_ns, last_mark(cpu, UINT64_MAX, false).time_ns);
}

static void read_streams(struct addition *added, bool wants_snapshot)
{
    struct summary *summary = &added->summary;
    added->whole_until_ns = UINT64_MAX;
    vec_extend(&added->cpus, added->features.topology.count);
    for (size_t i = 0; i < added->cpus.count; i++)
        read_cpu(added, added->features.topology.items[i].cpu, &added->cpus.items[i]);
    if (wants_snapshot) {
        bool is_there = find_stream(added, -1, FILE_TASKS, summary->tasks_bytes, &added->tasks);
        added->lacks_sideband |= !keep_whole_records(&added->tasks, true) || !is_there;
    }
    added->whole_until_ns = max_u64(added->whole_until_ns, summary->start_ns);
    if (!added->has_summary) {
        summary->end_ns = max_u64(added->whole_until_ns,
                                  clock_time_of(&added->features, added->segment->end_wall_ns));
        summary->exit_status = -1;
    }
    if (!added->state.may_be_open)
        return;
    /* Each ring is written at its own pace. Up to here, no sample lacks another CPU's sideband. */
    VEC_EACH (cpu, &added->cpus)
        blob_truncate(&cpu->raw.blob, last_mark(cpu, added->whole_until_ns, true).raw_bytes);
    summary->end_ns = added->whole_until_ns;
    added->whole_until_ns = UINT64_MAX;
}

static uint64_t snapshot_time(const struct addition *added)
{
    uint64_t first_ns = added->summary.start_ns;
    AUTO(reader_deinit) struct reader reader = {0};
    reader_seek(&reader, &added->tasks, (struct span){0, added->tasks.blob.size_bytes});
    for (struct record record; reader_next(&reader, &record);)
        if (record.type == PERF_RECORD_COMM && record.size >= 32)
            first_ns = min_u64(first_ns, load_u64(record.bytes + record.size - 16, reader.swapped));
    error_free(reader.error);
    return first_ns;
}

static void add_break(struct joiner *joiner, uint64_t from_ns, uint64_t until_ns)
{
    json_array_append_new(joiner->breaks, json_pack("{so so}", "from_ns", json_wide(from_ns),
                                                    "until_ns", json_wide(until_ns)));
}

static void append_cpu(struct addition *added, struct cpu_place place, struct added_cpu *own,
                       bool continues)
{
    struct joiner *joiner = added->joiner;
    vec_extend(&joiner->cpus, (size_t)place.cpu + 1);
    struct joined_cpu *cpu = &joiner->cpus.items[place.cpu];
    const struct cpu_summary *counts = summary_of_cpu(&added->summary, place.cpu);
    AUTO_FREE char *ids = must_asprintf(CPU_FILE, place.cpu, FILE_IDS);
    if (joiner->events.count > 1 && (!continues || !cpu->ids.size)) {
        error_free(load(added, ids, MAX_METADATA_BYTES, &cpu->ids));
        cpu->ids.size -= cpu->ids.size % sizeof(struct id_entry);
    }
    cpu->place = place;
    cpu->is_there = true;
    cpu->is_sampled |= idset_has(&added->features.sampled_cpus, place.cpu);
    if (counts) {
        cpu->sums.lost += counts->lost;
        cpu->sums.lost_sideband += counts->lost_sideband;
        cpu->sums.lost_switches += counts->lost_switches;
        cpu->sums.skipped += counts->skipped;
        joiner->needs_snapshot |= counts->lost_sideband > 0;
    }
    stream_hint_boundary(&own->raw, 0);
    VEC_EACH (chunk, &own->raw.chunks) {
        /* It is only a boundary, and promises nothing of the sideband. */
        uint64_t offset = cpu->raw.size_bytes + chunk->begin;
        const struct drain_mark mark = {own->sideband.swapped ? __builtin_bswap64(offset) : offset,
                                        UINT64_MAX, UINT64_MAX};
        if (chunk->begin < own->raw.blob.size_bytes)
            buf_add(&cpu->index, &mark, sizeof(mark));
    }
    blob_join(&cpu->raw, &own->raw.blob, 0);
    blob_join(&cpu->sideband, &own->sideband.blob,
              continues ? features_carried_bytes(&added->features, place.cpu) : 0);
}

static void append_tables(struct addition *added)
{
    struct joiner *joiner = added->joiner;
    for (size_t i = 0; i < ARRAY_SIZE(table_names) && (i != TABLE_WAITS || !joiner->count); i++) {
        AUTO(buf_deinit) struct buf text = {0};
        error_free(load(added, table_names[i], MAX_TABLE_BYTES, &text));
        char *rest = buf_string(&text);
        for (const char *line; (line = text_next_line(&rest));) {
            uint32_t known = intern_count(&joiner->lines);
            if (intern_string(&joiner->lines, line) == known)
                buf_printf(&joiner->tables[i], "%s\n", line);
        }
    }
}

static struct kept_source *source_of(struct joiner *joiner, const char *name)
{
    uint32_t id = intern_string(&joiner->kept, name);
    while (joiner->sources.count <= id)
        vec_push(&joiner->sources, (struct kept_source){NO_ID, 0});
    return &joiner->sources.items[id];
}

/* Objects are filed by identity and logs only grow, so the latest copy serves every segment. */
static void note_kept(struct addition *added)
{
    static const char *const folders[] = {"kernel", "objects", "jit"};
    struct joiner *joiner = added->joiner;
    for (size_t i = 0; i < ARRAY_SIZE(folders); i++) {
        AUTO_FREE char *path = must_asprintf("%s/%s", added->segment->name, folders[i]);
        AUTO(string_vec_deinit) string_vec names = {0};
        directory_list(joiner->folder->dir_fd, path, &names);
        VEC_EACH (base, &names) {
            AUTO_FREE char *name = must_asprintf("%s/%s", folders[i], *base);
            struct kept_source *source = source_of(joiner, name);
            /* What is in a segment that was never closed may be unfinished. */
            if (added->has_summary || source->segment == NO_ID || !strcmp(folders[i], "jit"))
                *source = (struct kept_source){.segment = (uint32_t)joiner->count};
        }
    }
    VEC_EACH (file, &added->summary.files)
        source_of(joiner, file->name)->listed_bytes = file->size_bytes;
}

static void add_summary(struct summary *sum, const struct summary *own, bool is_first)
{
    sum->start_ns = is_first ? own->start_ns : sum->start_ns;
    sum->end_ns = own->end_ns;
    sum->lost_is_exact = own->lost_is_exact && !own->error && (is_first || sum->lost_is_exact);
    sum->keeper_was_stopped |= own->keeper_was_stopped;
    sum->reached_max_size |= own->reached_max_size;
    sum->unwritten += own->unwritten;
    sum->command_pid = own->command_pid ? own->command_pid : sum->command_pid;
    sum->exit_status = own->exit_status;
}

static void judge(struct addition *added)
{
    AUTO_FREE char *early =
        added->summary.error ? must_asprintf("ended early: %s", added->summary.error) : NULL;
    if (early || (!added->has_summary && !added->state.may_be_open))
        note_damage(added, "interrupted",
                    early ? early
                          : "was never closed, as its recorder was interrupted, so its last "
                            "moments may be missing");
    if (added->lacks_samples || added->lacks_sideband)
        note_damage(added, "segment-damaged",
                    "has files of records that are missing, short or damaged, which 'dotperf "
                    "verify' names; copy it again if you can");
    if (added->lacks_samples && events_are_paired(&added->joiner->events))
        added->whole_until_ns = added->summary.start_ns;
}

static void begin(struct joiner *joiner, struct addition *added)
{
    AUTO(buf_deinit) struct buf words = {0};
    joiner->description = json_incref(added->description);
    buf_add(&joiner->evlist, added->evlist.data, added->evlist.size);
    error_free(evlist_parse(&added->evlist, is_swapped(&added->features), &joiner->events));
    error_free(load(added, FILE_CMDLINE, MAX_METADATA_BYTES, &words));
    store_put(joiner->recording->store, FILE_CMDLINE, blob_of_buf(&words));
}

static void append(struct joiner *joiner, struct addition *added, bool continues, bool has_snapshot)
{
    if (!joiner->count) {
        begin(joiner, added);
    } else if (has_snapshot) {
        uint64_t known_ns = snapshot_time(added),
                 whole_until_ns =
                     continues ? UINT64_MAX : joiner->summary.end_ns + SEGMENT_SLACK_NS;
        whole_until_ns = min_u64(whole_until_ns, joiner->whole_until_ns);
        add_break(joiner, min_u64(whole_until_ns, known_ns), known_ns);
    }
    judge(added);
    joiner->needs_snapshot = added->lacks_sideband || added->whole_until_ns < UINT64_MAX;
    for (size_t i = 0; i < added->cpus.count; i++)
        append_cpu(added, added->features.topology.items[i], &added->cpus.items[i], continues);
    blob_join(store_piece(joiner->recording->store, FILE_TASKS, strlen(FILE_TASKS)),
              &added->tasks.blob, 0);
    append_tables(added);
    note_kept(added);
    add_summary(&joiner->summary, &added->summary, !joiner->count++);
    joiner->whole_until_ns = added->whole_until_ns;
    joiner->last = *added->segment;
    vec_push(&joiner->segments,
             (struct joined_segment){*added->segment, added->features.clock_ns,
                                     added->features.wall_ns, added->state.may_vanish});
    features_deinit(&joiner->latest);
    joiner->latest = added->features;
    added->features = (struct features){0};
}

enum join_outcome joiner_add(struct joiner *joiner, const struct segment *segment,
                             struct segment_state state)
{
    AUTO(addition_deinit)
    struct addition added = {.joiner = joiner, .segment = segment, .state = state};
    if (!joiner->damage) {
        joiner->damage = json_array();
        joiner->breaks = json_array();
    }
    struct error *error = describe(&added);
    if (error) {
        AUTO_FREE char *what = must_asprintf("is left out: %s", error->message);
        if (!is_gone(&added) || joiner->count)
            note_damage(&added, "segment-damaged", what);
        error_free(error);
        return JOIN_SKIPPED;
    }
    if (joiner->count && !can_follow(joiner, &added))
        return JOIN_REFUSED;
    bool continues = joiner->count && segment_continues(&joiner->last, segment),
         wants_snapshot = !continues || joiner->needs_snapshot;
    read_streams(&added, wants_snapshot);
    if (is_gone(&added)) {
        if (joiner->count)
            note_damage(&added, "segment-damaged", "was deleted while it was being read");
        return JOIN_SKIPPED;
    }
    append(joiner, &added, continues, wants_snapshot);
    return added.state.may_be_open ? JOINED_WHILE_OPEN : JOINED;
}

static void put_kept(struct joiner *joiner, const struct joined_segment *from, const char *name,
                     int depth)
{
    AUTO_FREE char *path = must_asprintf("%s/%s", from->segment.name, name);
    AUTO(string_vec_deinit) string_vec names = {0};
    struct blob blob = {0};
    if (!failed(store_find_stored(joiner->folder, path, &blob))) {
        if (from->may_vanish)
            pin(joiner, &blob);
        store_put(joiner->recording->store, name, blob);
    } else if (depth < MOST_KEPT_DEPTH) {
        directory_list(joiner->folder->dir_fd, path, &names);
    }
    VEC_EACH (base, &names) {
        AUTO_FREE char *inner = must_asprintf("%s/%s", name, *base);
        put_kept(joiner, from, inner, depth + 1);
    }
}

static void put_all_kept(struct joiner *joiner)
{
    for (uint32_t id = 0; id < joiner->sources.count; id++) {
        const struct kept_source *source = &joiner->sources.items[id];
        const char *name = intern_text(&joiner->kept, id);
        if (text_starts_with(name, FILE_OBJECT_INDEX) || text_starts_with(name, FILE_MISSED) ||
            text_starts_with(name, FILE_WAITS))
            continue;
        if (source->segment != NO_ID)
            put_kept(joiner, &joiner->segments.items[source->segment], name, 0);
        if (source->listed_bytes)
            vec_push(&joiner->summary.files,
                     (struct listed_file){must_strdup(name), source->listed_bytes});
    }
}

static void put_cpu_file(struct joiner *joiner, int32_t cpu, const char *file, struct blob blob)
{
    AUTO_FREE char *name = must_asprintf(CPU_FILE, cpu, file);
    store_put(joiner->recording->store, name, blob);
}

static json_t *put_cpus(struct joiner *joiner)
{
    json_t *places = json_array();
    VEC_EACH (cpu, &joiner->cpus) {
        if (!cpu->is_there)
            continue;
        int32_t number = cpu->sums.cpu = cpu->place.cpu;
        cpu->sums.raw_bytes = cpu->raw.size_bytes;
        cpu->sums.sideband_bytes = cpu->sideband.size_bytes;
        vec_push(&joiner->summary.cpus, cpu->sums);
        json_array_append_new(places, cpu_place_to_json(&cpu->place, cpu->is_sampled));
        put_cpu_file(joiner, number, FILE_RAW, cpu->raw);
        put_cpu_file(joiner, number, FILE_SIDEBAND, cpu->sideband);
        put_cpu_file(joiner, number, FILE_RAW_INDEX, blob_of_buf(&cpu->index));
        put_cpu_file(joiner, number, FILE_IDS, blob_of_buf(&cpu->ids));
        cpu->raw = cpu->sideband = (struct blob){0};
    }
    return places;
}

void joiner_finish(struct joiner *joiner, json_t *excerpt)
{
    struct store *store = joiner->recording->store;
    struct buf features = {0}, summary = {0};
    if (joiner->whole_until_ns < UINT64_MAX)
        add_break(joiner, joiner->whole_until_ns, UINT64_MAX);
    json_object_set(excerpt, "breaks", joiner->breaks);
    json_object_set(excerpt, "damage", joiner->damage);
    json_object_set_new(joiner->description, "excerpt", excerpt);
    json_object_set_new(joiner->description, "cpus", put_cpus(joiner));
    json_add_text(&features, joiner->description, JSON_COMPACT);
    store_put(store, FILE_FEATURES, blob_of_buf(&features));
    store_put(store, FILE_EVLIST, blob_of_buf(&joiner->evlist));
    for (size_t i = 0; i < ARRAY_SIZE(table_names); i++)
        if (joiner->tables[i].size)
            store_put(store, table_names[i], blob_of_buf(&joiner->tables[i]));
    put_all_kept(joiner);
    summary_format(&joiner->summary, &summary);
    store_put(store, FILE_SUMMARY, blob_of_buf(&summary));
}

void joiner_deinit(struct joiner *joiner)
{
    features_deinit(&joiner->latest);
    event_list_deinit(&joiner->events);
    buf_deinit(&joiner->evlist);
    json_decref(joiner->description);
    summary_deinit(&joiner->summary);
    intern_deinit(&joiner->lines);
    for (size_t i = 0; i < ARRAY_SIZE(joiner->tables); i++)
        buf_deinit(&joiner->tables[i]);
    VEC_EACH (cpu, &joiner->cpus) {
        blob_deinit(&cpu->raw);
        blob_deinit(&cpu->sideband);
        buf_deinit(&cpu->index);
        buf_deinit(&cpu->ids);
    }
    vec_deinit(&joiner->cpus);
    intern_deinit(&joiner->kept);
    vec_deinit(&joiner->sources);
    vec_deinit(&joiner->segments);
    json_decref(joiner->breaks);
    json_decref(joiner->damage);
}
