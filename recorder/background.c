#include "recorder/background.h"

#include "common/parallel.h"
#include "format/layout.h"
#include "recorder/host.h"
#include "recorder/keeper/keeper.h"
#include "recorder/sideband.h"

#include <time.h>
#include <unistd.h>

enum { HEAD_START_MS = 100 };

static bool identify_map(void *identifier, const struct side_record *side, uint64_t offset,
                         size_t size)
{
    (void)offset, (void)size;
    if (!side->map.build_id.size && map_path_is_file(side->map.path))
        identify_new_map(identifier, &side->map, side->origin.time_ns);
    return true;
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

void background_catch_up(struct background *background)
{
    const struct capture *capture = background->capture;
    struct sideband_reader reader = {.trusts_build_ids = capture->sideband.attr.build_id,
                                     .wants_only_maps = true,
                                     .visit = identify_map,
                                     .context = background->identifier};
    VEC_EACH (cpu, &capture->cpus)
        if (cpu->has_files)
            sideband_read_sink(&reader, &cpu->sideband_file);
    struct error *error = identifier_flush(background->identifier);
    if (error && error->errnum == OVER_ALLOWANCE) /* the capture is ending, and inodes will do */
        error_free(error);
    else
        background->error = error_first(background->error, error);
}

void background_hold(struct background *background)
{
    background_await_kernel_files(background);
    pthread_mutex_lock(&background->lock);
    background_catch_up(background);
}

void background_release(struct background *background)
{
    pthread_mutex_unlock(&background->lock);
}

static void *work(void *argument)
{
    struct background *background = argument;
    background->error =
        host_write_kernel_files(background->sink, background->options, background->with_kernel);
    sem_post(&background->has_kernel_files);
    while (sem_wait(&background->follow) < 0)
        continue;
    if (background->capture)
        background->output->operations->tidy(background->output);
    for (bool is_last = !background->capture; !is_last;) {
        is_last =
            take_within(&background->stop,
                        keeper_interval_ns(background->options, background->capture->cpus.count));
        background_hold(background);
        background_release(background);
    }
    background->cpu_ns = clock_now_ns(CLOCK_THREAD_CPUTIME_ID);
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
    struct error *error = thread_start(&background->thread, work, background);
    if (error)
        background->sink = NULL;
    return error;
}

void background_follow(struct background *background, const struct capture *capture,
                       struct identifier *identifier, struct sink *output)
{
    background->output = output;
    background->capture = capture;
    background->identifier = identifier;
    sem_post(&background->follow);
}

struct error *background_stop(struct background *background)
{
    if (!background->sink)
        return NULL;
    sem_post(&background->follow);
    sem_post(&background->stop);
    pthread_join(background->thread, NULL);
    sem_destroy(&background->has_kernel_files);
    sem_destroy(&background->follow);
    sem_destroy(&background->stop);
    background->sink = NULL;
    return background->error;
}
