#include "analyzer/machine/objects.h"

#include "analyzer/machine/change_parts.h"
#include "common/text.h"

#include <sys/mman.h>

void objects_init(struct objects *objects)
{
    static const char *const names[] = {
        [OBJECT_UNKNOWN] = "[unknown]",   [OBJECT_GUEST] = "[guest]",
        [OBJECT_TRUNCATED] = "[unknown]", [OBJECT_KERNEL] = "[kernel.kallsyms]",
        [OBJECT_BPF] = "[bpf]",           [OBJECT_ANONYMOUS] = "[anon]",
        [OBJECT_JIT] = "[jit]",
    };
    *objects = (struct objects){0};
    for (size_t kind = 0; kind < ARRAY_SIZE(names); kind++)
        objects_add(objects, &(struct object_key){.kind = (enum object_kind)kind}, names[kind], 0);
}

uint32_t objects_add(struct objects *objects, const struct object_key *key, const char *path,
                     uint64_t time_ns)
{
    struct buf *bytes = &objects->scratch;
    bytes->size = 0;
    buf_add(bytes, key, sizeof(*key));
    buf_add_string(bytes, path);
    uint32_t id = intern_bytes(&objects->numbers, bytes->data, bytes->size);
    if (id == objects->count) {
        char *copy = must_strdup(path);
        const char *name = key->kind == OBJECT_FILE && *path_base(copy) ? path_base(copy) : copy;
        vec_push(objects, (struct object){.key = *key,
                                          .path = copy,
                                          .name = name,
                                          .first_mapped_ns = time_ns,
                                          .is_jit_dump = map_is_jit_dump(path),
                                          .runtimes = runtimes_of_file(path),
                                          .may_hold_jit = key->kind == OBJECT_ANONYMOUS ||
                                                          ((key->kind == OBJECT_FILE ||
                                                            key->kind == OBJECT_MEMORY) &&
                                                           map_may_hold_jit(path))});
    }
    struct object *object = &objects->items[id];
    object->first_mapped_ns = min_u64(object->first_mapped_ns, time_ns);
    return id;
}

static bool is_zip(const char *path)
{
    return text_ends_with(path, ".zip") || text_ends_with(path, ".apk") ||
           text_ends_with(path, ".jar");
}

/* A map that was read from /proc has no generation, and is of the first file that had its inode. */
static uint32_t add_any_generation(struct objects *objects, struct object_key *key,
                                   const char *path, uint64_t time_ns)
{
    uint64_t generation = key->generation;
    if (!generation)
        return objects_add(objects, key, path, time_ns);
    key->generation = 0;
    uint32_t id = objects_add(objects, key, path, UINT64_MAX);
    struct object *first = &objects->items[id];
    if (!first->key.generation)
        first->key.generation = generation;
    key->generation = first->key.generation == generation ? 0 : generation;
    return objects_add(objects, key, path, time_ns);
}

uint32_t objects_add_mapped(struct objects *objects, const struct map_record *map,
                            struct file_identity identity, uint64_t time_ns)
{
    struct object_key key = {.kind = OBJECT_FILE};
    if (map_path_is_file(map->path)) {
        if (identity.build_id.size) {
            key.identity.build_id = identity.build_id;
        } else if (identity.has_status) {
            key.identity = identity;
        } else {
            key.inode = map->inode;
            key.generation = map->generation;
        }
        if (!identity.build_id.size && (map->protection & PROT_EXEC) && is_zip(map->path))
            key.zip_offset = map->file_offset;
    } else if (!strcmp(map->path, "[vdso]")) {
        key.kind = OBJECT_VDSO;
        key.is_below_4g = map->start <= UINT32_MAX;
        key.identity.build_id = identity.build_id;
    } else if (map->path[0] == '[' && !text_starts_with(map->path, "[anon")) {
        key.kind = OBJECT_MEMORY;
    } else {
        return OBJECT_ANONYMOUS;
    }
    uint32_t id = add_any_generation(objects, &key, map->path, time_ns);
    objects->items[id].last_pid = map->pid;
    if (!objects->items[id].first_pid)
        objects->items[id].first_pid = map->pid;
    if ((map->protection & PROT_EXEC) && !objects->items[id].code_offset)
        objects->items[id].code_offset = map->file_offset + 1;
    return id;
}

uint32_t objects_adopt(struct objects *objects, const struct object *object)
{
    struct object_key key = object->key;
    uint32_t id = add_any_generation(objects, &key, object->path, object->first_mapped_ns);
    struct object *own = &objects->items[id];
    own->last_pid = object->last_pid;
    own->first_pid = own->first_pid ? own->first_pid : object->first_pid;
    own->code_offset = own->code_offset ? own->code_offset : object->code_offset;
    return id;
}

void objects_copy(struct objects *copy, const struct objects *objects)
{
    VEC_EACH (object, objects) {
        uint32_t id = objects_add(copy, &object->key, object->path, 0);
        struct object *own = &copy->items[id], whole = *object;
        whole.path = own->path;
        whole.name = own->name;
        *own = whole;
    }
}

void objects_deinit(struct objects *objects)
{
    VEC_EACH (object, objects)
        free(object->path);
    vec_deinit(objects);
    intern_deinit(&objects->numbers);
    buf_deinit(&objects->scratch);
}
