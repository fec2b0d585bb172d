#include "recorder/background.h"

#include "common/file.h"
#include "common/parallel.h"
#include "format/layout.h"
#include "recorder/host.h"
#include "recorder/keeper/keeper.h"

#include <time.h>
#include <unistd.h>

enum { READ_BYTES = MAX_RECORD_BYTES + 1, HEAD_START_MS = 100 };

/* Returns how many of the bytes were whole records. */
static size_t identify_maps(const struct background *background, const uint8_t *bytes, size_t size)
{
    const struct perf_event_attr *attr = &background->capture->sideband.attr;
    const struct record_layout layout = record_layout_of(attr, false);
    struct cursor rest = cursor_over(bytes, size, false);
    for (struct record record; cursor_record(&rest, &record);) {
        struct side_record side;
        bool is_malformed;
        if (record.type == PERF_RECORD_MMAP2 &&
            side_record_decode(&layout, record, attr->build_id, &side, &is_malformed) &&
            !side.map.build_id.size && map_path_is_file(side.map.path))
            identify_new_map(background->identifier, &side.map, side.origin.time_ns);
    }
    return size - rest.left;
}

static void follow_file(const struct background *background, struct sink_file *file,
                        struct buf *torn, struct buf *bytes)
{
    for (size_t got = READ_BYTES; got >= READ_BYTES;) {
        bytes->size = 0;
        buf_add(bytes, torn->data, torn->size);
        background->sink->operations->read_on(file, bytes, READ_BYTES);
        got = bytes->size - torn->size;
        size_t used = identify_maps(background, (const uint8_t *)bytes->data, bytes->size);
        torn->size = 0;
        if (used < bytes->size)
            buf_add(torn, bytes->data + used, bytes->size - used);
    }
}

static bool take_within(sem_t *semaphore, uint64_t timeout_ns)
{
    uint64_t until_ns = clock_now_ns(CLOCK_REALTIME) + timeout_ns;
    struct timespec until = {(time_t)(until_ns / NS_PER_SECOND), (long)(until_ns % NS_PER_SECOND)};
    return sem_timedwait(semaphore, &until) == 0;
}

void background_give_head_start(struct background *background)
{
    if (take_within(&background->has_kernel_files, HEAD_START_MS * NS_PER_MS))
        sem_post(&background->has_kernel_files);
}

void background_await_kernel_files(struct background *background)
{
    while (sem_wait(&background->has_kernel_files) < 0)
        continue;
    sem_post(&background->has_kernel_files);
}

void background_hold(struct background *background)
{
    const struct capture *capture = background->capture;
    AUTO(buf_deinit) struct buf bytes = {0};
    background_await_kernel_files(background);
    pthread_mutex_lock(&background->lock);
    for (size_t i = 0; i < capture->cpus.count; i++)
        if (capture->cpus.items[i].has_files)
            follow_file(background, &capture->cpus.items[i].sideband_file, &background->torn[i],
                        &bytes);
    struct error *error = identifier_flush(background->identifier);
    if (error && error->errnum == OVER_ALLOWANCE) /* the capture is ending, and inodes will do */
        error_free(error);
    else
        background->error = error_first(background->error, error);
}

void background_release(struct background *background)
{
    pthread_mutex_unlock(&background->lock);
}

static void *run(void *argument)
{
    struct background *background = argument;
    background->error =
        host_write_kernel_files(background->sink, background->options, background->with_kernel);
    sem_post(&background->has_kernel_files);
    while (sem_wait(&background->follow) < 0)
        continue;
    if (background->capture)
        background->sink->operations->tidy(background->sink);
    for (bool is_last = !background->capture; !is_last;) {
        is_last =
            take_within(&background->stop,
                        keeper_interval_ns(background->options, background->capture->cpus.count));
        background_hold(background);
        background_release(background);
    }
    return NULL;
}

struct error *background_start(struct background *background, struct sink *sink,
                               const struct record_options *options)
{
    *background = (struct background){.sink = sink,
                                      .options = options,
                                      .with_kernel = event_list_samples_kernel(&options->events),
                                      .lock = PTHREAD_MUTEX_INITIALIZER};
    sem_init(&background->has_kernel_files, 0, 0);
    sem_init(&background->follow, 0, 0);
    sem_init(&background->stop, 0, 0);
    struct error *error = thread_start(&background->thread, run, background);
    if (error)
        background->sink = NULL;
    return error;
}

void background_follow(struct background *background, const struct capture *capture,
                       struct identifier *identifier)
{
    background->capture = capture;
    background->identifier = identifier;
    background->torn = must_calloc(capture->cpus.count, sizeof(struct buf));
    sem_post(&background->follow);
}

struct error *background_stop(struct background *background)
{
    if (!background->sink)
        return NULL;
    sem_post(&background->follow);
    sem_post(&background->stop);
    pthread_join(background->thread, NULL);
    for (size_t i = 0; background->capture && i < background->capture->cpus.count; i++)
        buf_deinit(&background->torn[i]);
    free(background->torn);
    sem_destroy(&background->has_kernel_files);
    sem_destroy(&background->follow);
    sem_destroy(&background->stop);
    background->sink = NULL;
    return background->error;
}
