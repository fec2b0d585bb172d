#include "recorder/sink.h"

#include <errno.h>
#include <stdlib.h>

#include "common/file.h"
#include "format/layout.h"

static struct error *explain(struct error *error)
{
    switch (error ? error->errnum : 0) {
    case ENOSPC:
    case EDQUOT:
        return error_advise(error, "free some space, or record elsewhere with -o");
    case EFBIG:
        return error_advise(error, "%s", advice_on_file_size());
    case EMFILE:
        return error_advise(error, "raise the limit on open files (ulimit -n)");
    default:
        return error;
    }
}

static struct error *charge(const struct sink_file *file, size_t size)
{
    size += file->sink->dir_fd < 0 ? sizeof(struct append_header) + strlen(file->name) : 0;
    if (allowance_take(file->sink->allowance, size, !file->is_samples))
        return NULL;
    struct error *error = error_new("--max-size leaves no room for %s; raise it", file->name);
    error->errnum = OVER_ALLOWANCE;
    return error;
}

struct error *sink_open(struct sink *sink, struct sink_file *file, const char *name_format, ...)
{
    struct buf name = {0};
    va_list arguments;
    va_start(arguments, name_format);
    buf_vprintf(&name, name_format, arguments);
    va_end(arguments);
    *file = (struct sink_file){.sink = sink, .name = buf_take(&name), .fd = -1};
    TRY(charge(file, 0));
    return explain(sink->operations->open(sink, file));
}

struct error *sink_open_samples(struct sink *sink, struct sink_file *file, int32_t cpu,
                                int compression_level)
{
    TRY(sink_open(sink, file, CPU_FILE "%s", cpu, FILE_RAW,
                  compression_level ? COMPRESSED_SUFFIX : ""));
    file->is_samples = true;
    file->is_compressed = compression_level;
    return NULL;
}

struct error *sink_append_parts(struct sink_file *file, struct iovec *parts, size_t count)
{
    size_t size = 0;
    for (size_t i = 0; i < count; i++)
        size += parts[i].iov_len;
    if (!size)
        return NULL;
    TRY(charge(file, size));
    TRY(explain(file->sink->operations->append(file, parts, count, size)));
    file->size_bytes += size;
    file->content_bytes += file->is_compressed ? 0 : size;
    return NULL;
}

struct error *sink_append(struct sink_file *file, const void *bytes, size_t size)
{
    return sink_append_parts(file, &(struct iovec){(void *)bytes, size}, 1);
}

void sink_close(struct sink_file *file)
{
    if (file->sink)
        file->sink->operations->close(file);
    free(file->name);
    *file = (struct sink_file){0};
}

struct error *sink_put(struct sink *sink, const char *name, const struct buf *contents)
{
    AUTO(sink_close) struct sink_file file = {0};
    TRY(sink_open(sink, &file, "%s", name));
    return sink_append(&file, contents->data, contents->size);
}

struct error *sink_replace(struct sink *sink, const char *name, const struct buf *contents)
{
    AUTO_FREE char *partial = must_asprintf("%s.part", name);
    file_remove_below(sink->dir_fd, partial);
    TRY(sink_put(sink, partial, contents));
    return file_rename_below(sink->dir_fd, partial, name)
               ? NULL
               : explain(error_errno("cannot replace %s/%s", sink->name, name));
}
