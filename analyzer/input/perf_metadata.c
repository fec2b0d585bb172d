/* Events, names and build-ids, from the sections of a perf.data or the records of its pipe form. */
#include "analyzer/input/perf_data.h"

#include "common/text.h"
#include "format/event_names.h"

enum { UPDATE_NAME = 2 };

void perf_metadata_add_event(struct perf_metadata *metadata, struct cursor attr, struct cursor ids)
{
    struct recording *recording = metadata->recording;
    size_t index = recording->events.count;
    if (attr.left < PERF_ATTR_SIZE_VER0 || index > MAX_EVENTS)
        return;
    vec_push(
        &recording->events,
        (struct event){.attr = attr_decode(attr.at, attr.left, attr.swapped), .leader = index});
    while (ids.left >= sizeof(uint64_t))
        map64_set(&recording->event_by_id, cursor_u64(&ids), (uint32_t)index);
}

static void name_event(struct recording *recording, uint32_t index, const char *name)
{
    if (index < recording->events.count && *name && !recording->events.items[index].name)
        recording->events.items[index].name = must_strdup(name);
}

static void add_event_names(struct recording *recording, struct cursor *section)
{
    uint32_t count = cursor_u32(section), attr_bytes = cursor_u32(section);
    for (uint32_t index = 0; index < count && section->left; index++) {
        cursor_take(section, attr_bytes);
        uint64_t id_count = cursor_u32(section);
        const char *name = perf_take_string(section);
        struct cursor ids = cursor_slice(section, id_count * sizeof(uint64_t));
        uint32_t owner = map64_get(&recording->event_by_id, cursor_u64(&ids));
        name_event(recording, owner == NO_ID ? index : owner, name);
    }
}

static void add_groups(struct event_list *events, struct cursor *section)
{
    for (uint32_t count = cursor_u32(section); count && section->left; count--) {
        perf_take_string(section);
        uint64_t leader = cursor_u32(section), end = leader + cursor_u32(section);
        for (uint64_t i = leader; i < min_u64(end, events->count); i++)
            events->items[i].leader = leader;
    }
}

static void add_build_ids(struct perf_metadata *metadata, struct cursor *table)
{
    for (struct perf_build_id entry; table->left && perf_take_build_id(table, &entry);) {
        if (entry.cpu_mode == PERF_RECORD_MISC_GUEST_KERNEL ||
            entry.cpu_mode == PERF_RECORD_MISC_GUEST_USER)
            continue;
        /* perf files the kernel under its vmlinux if it found one. */
        if (entry.cpu_mode == PERF_RECORD_MISC_KERNEL &&
            (text_starts_with(entry.path, KERNEL_MAP_NAME) ||
             (entry.path[0] != '[' && !strstr(entry.path, ".ko"))))
            metadata->recording->features.kernel_build_id = entry.id;
        uint32_t path = intern_string(&metadata->paths, entry.path);
        if (path == metadata->build_ids.count)
            vec_push(&metadata->build_ids, entry.id);
        else if (!build_id_equal(&metadata->build_ids.items[path], &entry.id))
            metadata->build_ids.items[path] = (struct build_id){0};
    }
}

void perf_metadata_add_feature(struct perf_metadata *metadata, uint64_t feature,
                               struct cursor section)
{
    struct recording *recording = metadata->recording;
    if (feature == FEATURE_TRACING_DATA)
        tracing_parse(&recording->tracing, section.at, section.left);
    else if (feature == FEATURE_BUILD_IDS)
        add_build_ids(metadata, &section);
    else if (feature == FEATURE_EVENT_NAMES)
        add_event_names(recording, &section);
    else if (feature == FEATURE_GROUPS)
        add_groups(&recording->events, &section);
    else if (feature < PERF_FEATURE_BITS)
        perf_feature_parse((enum perf_feature)feature, &section, &recording->features,
                           &recording->command_line);
}

/* The attr says how long it is, except in the oldest files. */
static void add_attr_record(struct perf_metadata *metadata, struct cursor body)
{
    struct cursor peek = body;
    cursor_u32(&peek);
    struct cursor attr = cursor_slice(&body, max_u64(cursor_u32(&peek), PERF_ATTR_SIZE_VER0));
    perf_metadata_add_event(metadata, attr, body);
}

void perf_metadata_add_records(struct perf_metadata *metadata, const struct buf *records)
{
    struct recording *recording = metadata->recording;
    struct cursor rest = cursor_over(records->data, records->size, metadata->swapped);
    while (rest.left >= RECORD_HEADER_BYTES) {
        struct record record = record_at(rest.at, rest.swapped);
        struct cursor whole = cursor_slice(&rest, max_u64(record.size, RECORD_HEADER_BYTES)),
                      body = whole;
        cursor_take(&body, RECORD_HEADER_BYTES);
        if (record.type == RECORD_ATTR) {
            add_attr_record(metadata, body);
        } else if (record.type == RECORD_BUILD_ID) {
            add_build_ids(metadata, &whole);
        } else if (record.type == RECORD_TRACING_DATA) {
            uint32_t outside_bytes = perf_take_outside_bytes(&body);
            perf_metadata_add_feature(metadata, FEATURE_TRACING_DATA,
                                      outside_bytes ? cursor_slice(&rest, outside_bytes) : body);
        } else if (record.type == RECORD_FEATURE) {
            uint64_t feature = cursor_u64(&body);
            perf_metadata_add_feature(metadata, feature, body);
        } else if (record.type == RECORD_EVENT_UPDATE && cursor_u64(&body) == UPDATE_NAME) {
            uint32_t index = map64_get(&recording->event_by_id, cursor_u64(&body));
            name_event(recording, index, cursor_string(&body));
        }
    }
}

static char *make_name(const struct recording *recording, const struct perf_event_attr *attr)
{
    char *name = attr->type == PERF_TYPE_TRACEPOINT
                     ? tracing_name_of(&recording->tracing, attr->config)
                     : NULL;
    if (name)
        return name;
    AUTO_FREE char *base = event_name_of(attr);
    const char *privilege = attr->exclude_kernel == attr->exclude_user ? ""
                            : attr->exclude_kernel                     ? "u"
                                                                       : "k";
    return must_asprintf("%s%s%s%.*s", base, *privilege || attr->precise_ip ? ":" : "", privilege,
                         (int)attr->precise_ip, "ppp");
}

struct error *perf_metadata_finish(struct perf_metadata *metadata)
{
    struct recording *recording = metadata->recording;
    if (!recording->events.count)
        return error_new(
            "it describes no event, so it was cut off or damaged at its start; copy it again");
    if (recording->events.count > MAX_EVENTS)
        return error_new("it has more events than the limit of %d", MAX_EVENTS);
    VEC_EACH (event, &recording->events) {
        if (!event->name)
            event->name = make_name(recording, &event->attr);
        recording->features.has_build_id_maps |= event->attr.build_id;
        recording->features.has_switch_events |= event->attr.context_switch;
        if (event->attr.sample_type & PERF_SAMPLE_CALLCHAIN)
            recording->features.max_stack_frames =
                event->attr.sample_max_stack ? event->attr.sample_max_stack : PERF_MAX_STACK_DEPTH;
    }
    recording_set_layouts(recording, metadata->swapped);
    /* What perf made up itself has the id 0, and the first event's layout. */
    if (recording->event_by_id.count)
        map64_set(&recording->event_by_id, 0, 0);
    return NULL;
}

/* What is known of the maps of one path of the table. */
struct sighting {
    struct map_record map;
    uint64_t time_ns;
    bool was_seen;
};

/*
 * perf reads each path's build-id when the recording ends. So where a path was several files, the
 * id is the last one's, and the others are left to be known by their inodes.
 */
void perf_metadata_identify_maps(struct perf_metadata *metadata, const struct stream *sideband)
{
    struct recording *recording = metadata->recording;
    AUTO_FREE struct sighting *last = must_calloc(metadata->build_ids.count, sizeof(*last));
    AUTO(reader_deinit) struct reader reader = {0};
    reader_seek(&reader, sideband, (struct span){0, sideband->blob.size_bytes});
    for (struct record record; metadata->build_ids.count && reader_next(&reader, &record);) {
        struct side_record side;
        bool is_malformed;
        if ((record.type != PERF_RECORD_MMAP && record.type != PERF_RECORD_MMAP2) ||
            !recording_decode_side(recording, sideband, record, &side, &is_malformed) ||
            side.map.build_id.size)
            continue;
        uint32_t path = intern_find_bytes(&metadata->paths, side.map.path, strlen(side.map.path));
        if (path == NO_ID)
            continue;
        struct sighting *seen = &last[path];
        /* What perf read from /proc has no generation. */
        bool is_same = seen->was_seen && seen->map.inode == side.map.inode &&
                       (seen->map.generation == side.map.generation || !seen->map.generation ||
                        !side.map.generation);
        if (is_same) {
            seen->map.generation |= side.map.generation;
            seen->time_ns = min_u64(seen->time_ns, side.origin.time_ns);
        } else if (!seen->was_seen || side.origin.time_ns >= seen->time_ns) {
            *seen = (struct sighting){side.map, side.origin.time_ns, true};
        }
    }
    for (uint32_t path = 0; path < metadata->build_ids.count; path++) {
        last[path].map.path = intern_text(&metadata->paths, path);
        if (last[path].was_seen)
            object_index_add(&recording->object_index, &last[path].map,
                             (struct file_version){last[path].time_ns,
                                                   {.build_id = metadata->build_ids.items[path]}});
    }
}

void perf_metadata_deinit(struct perf_metadata *metadata)
{
    intern_deinit(&metadata->paths);
    vec_deinit(&metadata->build_ids);
}
