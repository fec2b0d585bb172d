#include "format/object_index.h"

#include "common/json.h"
#include "common/sort.h"
#include "common/text.h"

#include <inttypes.h>

char *kept_object_name(const struct file_identity *identity, const char *part)
{
    if (identity->build_id.size)
        return must_asprintf("objects/%s/%s", build_id_hex(&identity->build_id).text, part);
    if (!identity->has_status)
        return NULL;
    return must_asprintf("objects/%" PRIu64 "-%" PRIu64 "/%s", identity->size_bytes,
                         identity->mtime_ns, part);
}

void missed_object_format(const char *path, const struct build_id *id, const char *reason,
                          struct buf *out)
{
    AUTO_JSON json_t *line =
        json_pack("{so so so}", "path", json_name(path), "build_id",
                  json_name(id->size ? build_id_hex(id).text : NULL), "reason", json_name(reason));
    json_add_text(out, line, JSON_COMPACT);
    buf_add_char(out, '\n');
}

void object_index_format(const struct map_record *map, uint64_t mount_namespace,
                         const struct file_version *version, struct buf *out)
{
    const struct file_identity *identity = &version->identity;
    AUTO_JSON json_t *line =
        json_pack("{so so so so so so}", "path", json_name(map->path), "mount_namespace",
                  json_wide(mount_namespace), "major", json_count(map->major), "minor",
                  json_count(map->minor), "inode", json_wide(map->inode), "since_ns",
                  json_wide(version->since_ns));
    if (identity->has_status) {
        json_object_set_new(line, "size", json_count(identity->size_bytes));
        json_object_set_new(line, "mtime_ns", json_wide(identity->mtime_ns));
    }
    if (identity->build_id.size)
        json_object_set_new(line, "build_id", json_string(build_id_hex(&identity->build_id).text));
    json_add_text(out, line, JSON_COMPACT);
    buf_add_char(out, '\n');
}

static void make_key(const struct map_record *map, struct buf *key)
{
    const uint64_t numbers[] = {map->major, map->minor, map->inode};
    buf_add(key, numbers, sizeof(numbers));
    text_add_utf8(key, map->path); /* as JSON has it */
}

uint32_t mapped_file_number(struct intern *files, const struct map_record *map)
{
    AUTO(buf_deinit) struct buf key = {0};
    make_key(map, &key);
    return intern_bytes(files, key.data, key.size);
}

void object_index_add(struct object_index *index, const struct map_record *map,
                      struct file_version version)
{
    uint32_t file = mapped_file_number(&index->files, map);
    vec_extend(&index->versions, file + 1);
    vec_push(&index->versions.items[file].list, version);
}

void object_index_parse(struct object_index *index, char *text)
{
    for (const char *line; (line = text_next_line(&text));) {
        AUTO_JSON json_t *entry = json_loads(line, 0, NULL);
        const struct map_record map = {.path = json_get_string(entry, "path", NULL),
                                       .major = (uint32_t)json_get_u64(entry, "major", 0),
                                       .minor = (uint32_t)json_get_u64(entry, "minor", 0),
                                       .inode = json_get_u64(entry, "inode", 0)};
        if (!map.path)
            continue;
        const struct file_identity identity = {
            .build_id = build_id_from_hex(json_get_string(entry, "build_id", "")),
            .has_status = json_object_get(entry, "size") && json_object_get(entry, "mtime_ns"),
            .size_bytes = json_get_u64(entry, "size", 0),
            .mtime_ns = json_get_u64(entry, "mtime_ns", 0)};
        object_index_add(index, &map,
                         (struct file_version){json_get_u64(entry, "since_ns", 0), identity});
    }
    VEC_EACH (versions, &index->versions)
        vec_sort_by_key(&versions->list);
}

struct file_identity object_index_find(const struct object_index *index,
                                       const struct map_record *map, uint64_t time_ns)
{
    if (!index->versions.count)
        return (struct file_identity){0};
    AUTO(buf_deinit) struct buf key = {0};
    make_key(map, &key);
    uint32_t file = intern_find_bytes(&index->files, key.data, key.size);
    if (file >= index->versions.count)
        return (struct file_identity){0};
    const struct file_versions *versions = &index->versions.items[file];
    size_t count = vec_count_up_to(&versions->list, time_ns);
    return count ? versions->list.items[count - 1].identity : (struct file_identity){0};
}

void object_index_deinit(struct object_index *index)
{
    VEC_EACH (versions, &index->versions)
        vec_deinit(&versions->list);
    vec_deinit(&index->versions);
    intern_deinit(&index->files);
}
