#include "analyzer/symbols/source_file.h"

#include "common/file.h"
#include "common/text.h"
#include "format/layout.h"

#include <fcntl.h>

char *source_stored_name(const char *path)
{
    AUTO_FREE char *copy = must_strdup(path);
    struct buf name = {0};
    buf_add_string(&name, DIR_SOURCES);
    for (char *rest = copy; rest;) {
        const char *part = strsep(&rest, "/");
        const char *slash = memrchr(name.data, '/', name.size);
        if (!strcmp(part, "..")) {
            name.size = slash ? (size_t)(slash - name.data) : name.size;
        } else if (*part && strcmp(part, ".") != 0) {
            buf_add_char(&name, '/');
            for (; *part; part++)
                buf_printf(&name, *part > ' ' && *part < 0x7f && *part != '%' ? "%c" : "%%%02x",
                           (uint8_t)*part);
        }
    }
    return buf_take(&name);
}

static struct error *load_path(struct source_file *file, const char *root, const char *path)
{
    AUTO_FREE char *full = must_asprintf("%s%s%s", root, *root ? "/" : "", path);
    struct stat status;
    AUTO_CLOSE int fd = file_open_regular(AT_FDCWD, full, &status);
    if (fd < 0)
        return error_errno("cannot open %s", full);
    AUTO(blob_deinit) struct blob blob = {0};
    blob_add_extent(&blob, fd, 0, (uint64_t)status.st_size);
    file->mtime_ns = timespec_ns(status.st_mtim);
    return error_context(blob_load(&blob, MAX_METADATA_BYTES, &file->text), "%s", full);
}

struct error *source_file_load(struct source_file *file, const struct locator *locator,
                               const char *path)
{
    const struct recording *recording = locator->recording;
    AUTO_FREE char *name = source_stored_name(path);
    if (recording->store && store_has(recording->store, name)) {
        file->mtime_ns = manifest_mtime_of(&recording->manifest, name);
        return store_load(recording->store, name, MAX_METADATA_BYTES, &file->text);
    }
    if (locator->options->symfs && !failed(load_path(file, locator->options->symfs, path)))
        return NULL;
    if (recording->is_archive)
        return error_new(
            "%s is not in the archive; pack it with --sources, or give a root for it with --symfs",
            path);
    return load_path(file, "", path);
}

bool source_is_newer(const struct source_file *file, uint64_t built_ns)
{
    /* In whole seconds, since copying often drops the rest. */
    return built_ns && file->mtime_ns / NS_PER_SECOND > built_ns / NS_PER_SECOND;
}

void source_file_deinit(struct source_file *file)
{
    buf_deinit(&file->text);
}
