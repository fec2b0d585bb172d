#include "analyzer/live/feed.h"

#include <stdio.h>
#include <sys/eventfd.h>
#include <time.h>
#include <unistd.h>

#include "common/parallel.h"
#include "format/layout.h"

#define WAKE_BYTES (32 * MIB)
/* Past this the recorder must wait, so that the kernel drops and counts what we cannot hold. */
#define MAX_WAITING_BYTES (128 * MIB)

static void add_piece(struct feed *feed, const char *name, const struct buf *bytes)
{
    pthread_mutex_lock(&feed->lock);
    while (feed->waiting_bytes > MAX_WAITING_BYTES && feed->started_ns && !feed->is_stopping)
        pthread_cond_wait(&feed->was_taken, &feed->lock);
    uint32_t id = intern_string(&feed->names, name);
    vec_extend(&feed->waiting, (size_t)id + 1);
    buf_add(&feed->waiting.items[id], bytes->data, feed->is_stopping ? 0 : bytes->size);
    feed->waiting_bytes += bytes->size;
    bool has_begun = !strcmp(name, FILE_STARTED);
    if (has_begun)
        feed->started_ns = clock_now_ns(CLOCK_MONOTONIC);
    if (has_begun || feed->waiting_bytes > WAKE_BYTES)
        eventfd_write(feed->wake_fd, 1);
    pthread_mutex_unlock(&feed->lock);
}

static void *read_stream(void *argument)
{
    struct feed *feed = argument;
    FILE *stream = fdopen(feed->stream_fd, "r");
    AUTO(buf_deinit) struct buf bytes = {0};
    struct append_header header;
    char name[MAX_APPEND_NAME_BYTES + 1];
    for (bool goes_on = stream && fread(name, STREAM_MAGIC_BYTES, 1, stream);
         goes_on && fread(&header, sizeof(header), 1, stream);) {
        size_t name_bytes = min_u64(le32toh(header.name_bytes), MAX_APPEND_NAME_BYTES),
               size = le64toh(header.size_bytes);
        bytes.size = 0;
        goes_on = le32toh(header.mark) == APPEND_MARK &&
                  fread(name, 1, name_bytes, stream) == name_bytes &&
                  fread(buf_room(&bytes, size), 1, size, stream) == size;
        name[name_bytes] = '\0';
        bytes.size = size;
        if (goes_on)
            add_piece(feed, name, &bytes);
    }
    if (stream)
        fclose(stream);
    pthread_mutex_lock(&feed->lock);
    feed->has_ended = true;
    pthread_mutex_unlock(&feed->lock);
    eventfd_write(feed->wake_fd, 1);
    return NULL;
}

struct error *feed_start(struct feed *feed, int stream_fd, struct feed_source source)
{
    *feed = (struct feed){.source = source,
                          .stream_fd = stream_fd,
                          .lock = PTHREAD_MUTEX_INITIALIZER,
                          .was_taken = PTHREAD_COND_INITIALIZER,
                          .wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
    struct error *error = feed->wake_fd < 0 ? error_errno("cannot start the recorder")
                                            : thread_start(&feed->thread, read_stream, feed);
    feed->has_thread = !error;
    if (error)
        close(stream_fd);
    return error;
}

struct feed_state feed_take(struct feed *feed,
                            void (*take)(void *context, const char *name, struct buf *bytes),
                            void *context)
{
    eventfd_t wakes;
    pthread_mutex_lock(&feed->lock);
    eventfd_read(feed->wake_fd, &wakes);
    struct feed_state state = {feed->started_ns, feed->has_ended};
    for (uint32_t id = 0; state.started_ns && id < feed->waiting.count; id++) {
        take(context, intern_text(&feed->names, id), &feed->waiting.items[id]);
        feed->waiting.items[id].size = feed->waiting_bytes = 0;
    }
    pthread_cond_signal(&feed->was_taken);
    pthread_mutex_unlock(&feed->lock);
    return state;
}

struct error *feed_stop(struct feed *feed)
{
    if (!feed->source.stop)
        return NULL;
    pthread_mutex_lock(&feed->lock);
    feed->is_stopping = true;
    bool had_ended = feed->has_ended;
    pthread_cond_signal(&feed->was_taken);
    pthread_mutex_unlock(&feed->lock);
    struct error *error = feed->source.stop(feed->source.context, had_ended);
    if (feed->has_thread)
        pthread_join(feed->thread, NULL);
    VEC_EACH (bytes, &feed->waiting)
        buf_deinit(bytes);
    vec_deinit(&feed->waiting);
    intern_deinit(&feed->names);
    close_pointee(&feed->wake_fd);
    feed->source.stop = NULL;
    return error;
}
