#include "analyzer/export/perf_segments.h"

#include <sys/mman.h>

/* The smallest there is. Where pages are larger, the maps still cover all of each segment. */
#define PAGE_BYTES (4 * KIB)

bool perf_segments_are_needed(const struct recording *recording)
{
    return !recording_follows_maps(recording, true) &&
           recording_has_field(recording, PERF_SAMPLE_STACK_USER);
}

static void note_build_id(struct perf_segments *segments, const struct object *object)
{
    const struct build_id *id = &object->key.identity.build_id;
    if (!id->size && !object->code_offset)
        return;
    uint32_t path = intern_string(&segments->paths, object->path);
    if (path == segments->build_ids.count)
        vec_push(&segments->build_ids, *id);
    else if (!build_id_equal(id, &segments->build_ids.items[path]))
        segments->build_ids.items[path] = (struct build_id){0};
}

void perf_segments_init(struct perf_segments *segments, struct session *session,
                        const struct profile *profile)
{
    const struct objects *objects = &session->machine.objects;
    bool are_needed = perf_segments_are_needed(&session->recording);
    *segments = (struct perf_segments){.machine = &session->machine};
    vec_extend(&segments->objects, objects->count);
    for (size_t id = 0; id < objects->count; id++) {
        const struct object *object = &objects->items[id];
        if (object->key.kind != OBJECT_FILE)
            continue;
        note_build_id(segments, object);
        if (!are_needed || profile->naming.outcomes.items[id].status != STATUS_FOUND)
            continue;
        AUTO(object_files_close) struct object_files files;
        locate_object(&session->locator, object, NEED_CODE, &files);
        VEC_EACH (segment, &files.code.segments)
            vec_push(&segments->objects.items[id].list, *segment);
    }
}

void perf_segments_deinit(struct perf_segments *segments)
{
    VEC_EACH (object, &segments->objects)
        vec_deinit(&object->list);
    vec_deinit(&segments->objects);
    intern_deinit(&segments->paths);
    vec_deinit(&segments->build_ids);
}

struct build_id perf_segments_build_id(const struct perf_segments *segments, const char *path)
{
    uint32_t id = intern_find_bytes(&segments->paths, path, strlen(path));
    return id == NO_ID ? (struct build_id){0} : segments->build_ids.items[id];
}

/* The segment of code that a map shows from its first page to its last, or NULL. */
static const GElf_Phdr *segment_of(const struct object_segments *object,
                                   const struct map_record *code)
{
    VEC_EACH (segment, &object->list) {
        uint64_t lead_bytes = segment->p_offset - code->file_offset;
        if ((segment->p_flags & PF_X) && lead_bytes < max_u64(segment->p_align, PAGE_BYTES) &&
            lead_bytes + segment->p_filesz <= code->length)
            return segment;
    }
    return NULL;
}

size_t perf_segments_around(const struct perf_segments *segments, const struct map_record *code,
                            uint64_t time_ns, struct map_record maps[MAX_ADDED_MAPS])
{
    const struct machine *machine = segments->machine;
    const struct map *known =
        map_tree_find(machine_view(machine, code->pid, code->tid, time_ns).user.tree, code->start);
    if (!known || strcmp(machine->objects.items[known->object].path, code->path) != 0)
        return 0;
    const struct object_segments *object = &segments->objects.items[known->object];
    const GElf_Phdr *text = segment_of(object, code);
    if (!text)
        return 0;
    uint64_t bias = code->start + (text->p_offset - code->file_offset) - text->p_vaddr;
    size_t count = 0;
    VEC_EACH (segment, &object->list) {
        uint64_t avma = bias + segment->p_vaddr, lead_bytes = avma % PAGE_BYTES;
        struct map_record map = *code;
        map.start = avma - lead_bytes;
        map.length = lead_bytes + segment->p_filesz;
        map.length += -map.length % PAGE_BYTES;
        map.file_offset = segment->p_offset - lead_bytes;
        map.protection = PROT_READ | (segment->p_flags & PF_W ? PROT_WRITE : 0);
        bool is_apart =
            map.start + map.length <= code->start || map.start >= code->start + code->length;
        if (!(segment->p_flags & PF_X) && segment->p_filesz && is_apart && count < MAX_ADDED_MAPS)
            maps[count++] = map;
    }
    return count;
}
