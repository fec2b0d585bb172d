#include "format/manifest.h"

#include "common/text.h"
#include "common/version.h"
#include "format/layout.h"

static const char *const mode_names[] = {
    [OBJECTS_FULL] = "full", [OBJECTS_SYMBOLS] = "symbols", [OBJECTS_NONE] = "none"};

bool objects_mode_parse(const char *text, enum objects_mode *mode)
{
    for (size_t i = 0; i < ARRAY_SIZE(mode_names); i++) {
        if (!strcmp(text, mode_names[i])) {
            *mode = (enum objects_mode)i;
            return true;
        }
    }
    return false;
}

void manifest_add_absent(struct manifest *manifest, const char *name, const char *path,
                         bool is_mismatch)
{
    if (!manifest->absent)
        manifest->absent = json_object();
    json_object_set_new(manifest->absent, name,
                        json_pack("{so ss}", "path", json_name(path), "status",
                                  is_mismatch ? "mismatch" : "missing"));
}

bool manifest_was_mismatch(const struct manifest *manifest, const char *name)
{
    return !strcmp(json_get_string(json_object_get(manifest->absent, name), "status", ""),
                   "mismatch");
}

uint64_t manifest_mtime_of(const struct manifest *manifest, const char *name)
{
    VEC_EACH (file, &manifest->files)
        if (text_starts_with(file->name, name) &&
            (!file->name[strlen(name)] || !strcmp(file->name + strlen(name), COMPRESSED_SUFFIX)))
            return file->mtime_ns;
    return 0;
}

void manifest_format(const struct manifest *manifest, struct buf *out)
{
    json_t *files = json_array();
    VEC_EACH (file, &manifest->files) {
        json_t *entry = json_pack("{so so}", "name", json_name(file->name), "size",
                                  json_count(file->size_bytes));
        if (file->has_checksum)
            json_object_set_new(entry, "crc32", json_count(file->checksum));
        if (file->mtime_ns)
            json_object_set_new(entry, "mtime_ns", json_wide(file->mtime_ns));
        json_array_append_new(files, entry);
    }
    AUTO_JSON json_t *root =
        json_pack("{ss ss so so}", "producer", "dotperf " DOTPERF_VERSION, "objects",
                  mode_names[manifest->objects], "absent",
                  manifest->absent ? json_incref(manifest->absent) : json_object(), "files", files);
    json_add_text(out, root, JSON_INDENT(1));
    buf_add_char(out, '\n');
}

struct error *manifest_parse(const struct buf *text, struct manifest *manifest)
{
    AUTO_JSON json_t *root = NULL;
    TRY(json_parse_object(text, &root));
    const json_t *files = json_object_get(root, "files");
    if (!json_is_array(files))
        return error_new("it lists no files");
    objects_mode_parse(json_get_string(root, "objects", ""), &manifest->objects);
    manifest->absent = json_incref(json_object_get(root, "absent"));
    for (size_t i = 0; i < json_array_size(files); i++) {
        const json_t *entry = json_array_get(files, i);
        vec_push(&manifest->files,
                 (struct manifest_file){must_strdup(json_get_string(entry, "name", "")),
                                        json_get_u64(entry, "size", 0),
                                        json_object_get(entry, "crc32"),
                                        (uint32_t)json_get_u64(entry, "crc32", 0),
                                        json_get_u64(entry, "mtime_ns", 0)});
    }
    return NULL;
}

void manifest_deinit(struct manifest *manifest)
{
    VEC_EACH (file, &manifest->files)
        free(file->name);
    vec_deinit(&manifest->files);
    json_release(&manifest->absent);
}
