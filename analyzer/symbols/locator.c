#include "analyzer/symbols/locator.h"

#include <fts.h>
#include <inttypes.h>
#include <lzma.h>

static bool has_kernel_addresses(const struct recording *recording)
{
    VEC_EACH (event, &recording->events)
        if (!strcmp(event->name, KERNEL_LOCK_EVENT))
            return true;
    return recording_was_given_field(recording, PERF_SAMPLE_ADDR);
}

void locator_init(struct locator *locator, const struct recording *recording,
                  const struct symbol_options *options)
{
    *locator = (struct locator){
        .recording = recording, .options = options, .lock = PTHREAD_MUTEX_INITIALIZER};
    debuginfod_init(&locator->debuginfod, &recording->environment);
    kernel_symbols_init(&locator->kernel, recording, options->kallsyms,
                        has_kernel_addresses(recording));
}

void locator_deinit(struct locator *locator)
{
    VEC_EACH (file, &locator->index)
        free(file->path);
    vec_deinit(&locator->index);
    kernel_symbols_deinit(&locator->kernel);
    debuginfod_deinit(&locator->debuginfod);
    inflated_trim(&locator->inflated);
    unpacked_deinit(&locator->unpacked);
}

static int compare_entries(const FTSENT **a, const FTSENT **b)
{
    return strcmp((*a)->fts_name, (*b)->fts_name);
}

static void index_directory(struct locator *locator, char *root)
{
    FTS *walk = fts_open((char *[]){root, NULL}, FTS_LOGICAL | FTS_NOCHDIR, compare_entries);
    for (const FTSENT *entry; walk && (entry = fts_read(walk));) {
        AUTO(elf_file_close) struct elf_file file = {0};
        if (entry->fts_info == FTS_F && elf_file_open(&file, entry->fts_path) && file.build_id.size)
            vec_push(&locator->index,
                     (struct indexed_file){file.build_id, must_strdup(entry->fts_path)});
    }
    if (walk)
        fts_close(walk);
}

void locate_by_build_id(struct locator *locator, const struct build_id *id, string_vec *paths)
{
    if (!id->size)
        return;
    pthread_mutex_lock(&locator->lock);
    if (!locator->has_index)
        VEC_EACH (directory, &locator->options->debug_dirs)
            index_directory(locator, *directory);
    locator->has_index = true;
    pthread_mutex_unlock(&locator->lock);
    VEC_EACH (file, &locator->index)
        if (build_id_equal(&file->build_id, id))
            vec_push(paths, must_strdup(file->path));
    static const char *const cached_names[] = {"/elf", "/debug", "/vdso", ""};
    AUTO_FREE char *cached = perf_cache_path(&locator->recording->environment, id);
    bool is_sealed = recording_is_sealed(locator->recording);
    for (size_t i = 0;
         locator->recording->traits.uses_perf_cache && !is_sealed && i < ARRAY_SIZE(cached_names);
         i++)
        vec_push(paths, must_asprintf("%s%s", cached, cached_names[i]));
    const char *roots[] = {locator->options->symfs, is_sealed ? NULL : ""};
    struct build_id_text hex = build_id_hex(id);
    for (size_t i = 0; i < ARRAY_SIZE(roots); i++)
        if (roots[i])
            vec_push(paths, must_asprintf("%s" SYSTEM_DEBUG_DIR "/.build-id/%.2s/%s.debug",
                                          roots[i], hex.text, hex.text + 2));
}

bool locate_stored(struct locator *locator, const char *name, struct elf_file *file)
{
    const struct store *store = locator->recording->store;
    AUTO(blob_deinit) struct blob blob = {0};
    if (!store || failed(store_find(store, name, &blob)))
        return false;
    return blob.path ? elf_file_open_at(file, blob.fd, blob.path)
                     : unpacked_open(&locator->unpacked, name, &blob, file);
}

char *object_kept_name(const struct object *object, const char *part)
{
    AUTO_FREE char *in_zip =
        object->key.zip_offset ? must_asprintf("%s-%" PRIx64, part, object->key.zip_offset) : NULL;
    part = in_zip ? in_zip : part;
    char *name = kept_object_name(&object->key.identity, part);
    return name ? name
                : must_asprintf("objects/inode-%" PRIu64 "-%" PRIu64 "-%08x/%s", object->key.inode,
                                object->key.generation,
                                lzma_crc32((const uint8_t *)object->path, strlen(object->path), 0),
                                part);
}

/* A copy in the recording was checked when it was made, and is filed under its identity. */
bool locate_kept(struct locator *locator, const struct object *object, const char *part,
                 struct elf_file *file)
{
    const struct build_id *id = &object->key.identity.build_id;
    AUTO_FREE char *name = object_kept_name(object, part);
    if (locate_stored(locator, name, file) && !elf_file_is_cut(file) &&
        (!id->size || build_id_equal(id, &file->build_id)))
        return true;
    elf_file_close(file);
    return false;
}
