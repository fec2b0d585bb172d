/* A recording as one stream of appends, on standard output. It touches no disk. */
#include "recorder/sink.h"

#include "common/file.h"
#include "format/layout.h"

#include <endian.h>
#include <errno.h>
#include <pthread.h>
#include <unistd.h>

enum { MAX_PARTS = 2 };

struct stream_sink {
    struct sink sink;
    pthread_mutex_t
        lock; /* a pipe keeps only small writes whole; it also guards each file's `unread` */
    bool has_begun;
    int failure; /* the errno of the write that failed, or 0 */
};

static struct stream_sink *stream_of(struct sink *sink)
{
    return (struct stream_sink *)sink;
}

static struct error *append(struct sink_file *file, struct iovec *parts, size_t count, size_t size)
{
    struct stream_sink *stream = stream_of(file->sink);
    struct append_header header = {htole64(size), htole32((uint32_t)strlen(file->name)),
                                   htole32(APPEND_MARK)};
    struct iovec all[3 + MAX_PARTS] = {
        {(void *)STREAM_MAGIC, 0}, {&header, sizeof(header)}, {file->name, strlen(file->name)}};
    pthread_mutex_lock(&stream->lock);
    all[0].iov_len = stream->has_begun ? 0 : STREAM_MAGIC_BYTES;
    for (size_t i = 0; i < count && i < MAX_PARTS; i++) {
        all[3 + i] = parts[i];
        if (file->is_followed)
            buf_add(&file->unread, parts[i].iov_base, parts[i].iov_len);
    }
    /* After a write that stopped half-way, anything more would pass for the rest of it. */
    if (!stream->failure && !write_parts(STDOUT_FILENO, all, ARRAY_SIZE(all)))
        stream->failure = errno ? errno : EIO;
    stream->has_begun = true;
    errno = stream->failure;
    struct error *error = errno ? error_errno("cannot write the stream") : NULL;
    pthread_mutex_unlock(&stream->lock);
    return error;
}

static struct error *open_file(struct sink *sink, struct sink_file *file)
{
    (void)sink;
    return append(file, NULL, 0, 0);
}

static size_t read_file(struct sink_file *file, void *bytes, size_t most_bytes, uint64_t offset)
{
    struct stream_sink *stream = stream_of(file->sink);
    struct buf *unread = &file->unread;
    pthread_mutex_lock(&stream->lock);
    size_t done = offset - file->unread_offset, left = unread->size - done,
           size = min_u64(left, most_bytes);
    if (size)
        memcpy(bytes, unread->data + done, size);
    if (done > left) { /* so that moving the rest never costs more than reading did */
        memmove(unread->data, unread->data + done, left);
        unread->size = left;
        file->unread_offset = offset;
    }
    pthread_mutex_unlock(&stream->lock);
    return size;
}

static void close_file(struct sink_file *file)
{
    buf_deinit(&file->unread);
}

static struct error *commit(struct sink *sink)
{
    return sink_put(sink, FILE_STARTED, &(struct buf){0});
}

static void tidy(struct sink *sink)
{
    (void)sink;
}

static void destroy(struct sink *sink)
{
    free(stream_of(sink));
}

struct error *stream_sink_create(struct sink **sink)
{
    static const struct sink_operations operations = {open_file, append, read_file, close_file,
                                                      commit,    tidy,   destroy};
    if (isatty(STDOUT_FILENO))
        return error_usage("-o - writes binary data, and standard output is a terminal; redirect "
                           "it to a file or a pipe");
    struct stream_sink *stream = must_malloc(sizeof(*stream));
    *stream = (struct stream_sink){.sink = {&operations, "standard output", -1, NULL},
                                   .lock = PTHREAD_MUTEX_INITIALIZER};
    *sink = &stream->sink;
    return NULL;
}
