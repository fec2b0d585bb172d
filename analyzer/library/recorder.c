/*
 * dotperf_recorder_start() and _stop(). The recorder has a thread of its own, which is made before
 * any event is open and gets none, so neither it nor the threads that it makes are sampled. They
 * all block every signal.
 */
#include "analyzer/library/facade.h"

#include "analyzer/live/unwinding.h"
#include "analyzer/probes/finder.h"
#include "common/parallel.h"
#include "recorder/detached.h"
#include "recorder/recorder.h"

#include <inttypes.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <unistd.h>

struct pending_warning {
    const char *code;
    char *message;
};

typedef VEC(struct pending_warning) pending_vec;

struct dotperf_recorder {
    struct host host;
    struct environment environment; /* its log waits in `pending` for the host's next call */
    pthread_mutex_t lock;           /* over `pending` */
    pending_vec pending;
    char *path;
    string_vec argv;
    struct record_options options;
    pthread_t thread;
    sem_t has_tried; /* to start */
    bool has_started;
    int stop_fd;
    struct error *error; /* the thread's */
};

static void keep_warning(void *argument, const char *code, const char *message)
{
    dotperf_recorder *handle = argument;
    pthread_mutex_lock(&handle->lock);
    if (code)
        vec_push(&handle->pending, (struct pending_warning){code, must_strdup(message)});
    pthread_mutex_unlock(&handle->lock);
}

static void pass_warnings(dotperf_recorder *handle)
{
    pthread_mutex_lock(&handle->lock);
    pending_vec taken = handle->pending;
    handle->pending = (pending_vec){0};
    pthread_mutex_unlock(&handle->lock);
    VEC_EACH (warning, &taken) {
        environment_log(&handle->host.environment, warning->code, "%s", warning->message);
        free(warning->message);
    }
    vec_deinit(&taken);
}

static void warn_of_gaps(const struct recorder *recorder)
{
    const struct environment *environment = recorder->options->environment;
    uint64_t lost = 0, lost_sideband = 0;
    VEC_EACH (cpu, &recorder->summary.cpus) {
        lost += cpu->lost;
        lost_sideband += cpu->lost_sideband;
    }
    if (lost)
        environment_log(environment, "samples-lost",
                        "lost %" PRIu64 " samples; raise %s, or sample less often", lost,
                        recorder->plan.rings_were_shrunk ? "ulimit -l" : "mmap-pages");
    if (lost_sideband)
        environment_log(environment, "sideband-lost",
                        "lost %" PRIu64 " sideband records, so some names may be wrong",
                        lost_sideband);
    if (recorder->summary.reached_max_size)
        environment_log(environment, "max-size", "the capture stopped at max-size");
    if (recorder->capture.unattached_threads)
        environment_log(environment, "threads-missed",
                        "up to %" PRIu64
                        " threads that started with the recorder may have no samples",
                        recorder->capture.unattached_threads);
    detached_tell(&recorder->capture, &recorder->summary);
}

static struct error *record_until_stopped(dotperf_recorder *handle)
{
    AUTO(recorder_deinit) struct recorder recorder;
    recorder_init(&recorder, &handle->options, &keeper_as_thread);
    TRY(recorder_prepare(&recorder, 0));
    TRY(recorder_start(&recorder));
    recorder_commit(&recorder);
    if (!recorder.failure) {
        handle->has_started = true;
        sem_post(&handle->has_tried);
        recorder_capture(&recorder, handle->stop_fd);
    }
    recorder_stop(&recorder, false);
    TRY(recorder_finish(&recorder, -1));
    warn_of_gaps(&recorder);
    return NULL;
}

static void *work(void *argument)
{
    dotperf_recorder *handle = argument;
    pthread_setname_np(pthread_self(), RECORDER_NAME);
    handle->error = record_until_stopped(handle);
    if (!handle->has_started)
        sem_post(&handle->has_tried);
    return NULL;
}

static struct error *settle(dotperf_recorder *handle, const char *path)
{
    struct record_options *options = &handle->options;
    struct target *target = &options->target;
    if (path && !strcmp(path, "-"))
        return error_usage("the library records only into a directory; for one named -, write ./-");
    if (path)
        options->output = handle->path = must_strdup(path);
    TRY(record_options_apply(options, host_options(&handle->host)));
    vec_push(&handle->argv, must_strdup("libdotperf"));
    for (const char *const *option = host_options(&handle->host); *option; option++)
        vec_push(&handle->argv, must_asprintf("--%s", *option));
    vec_push(&handle->argv, NULL);
    options->argv = handle->argv.items;
    if (!target_is_given(target))
        idset_add(&target->pids, getpid());
    options->unwinder = &unwinding_operations;
    return record_options_settle(options, probe_find);
}

static struct error *start(dotperf_recorder *handle, const char *path)
{
    handle->stop_fd = eventfd(0, EFD_CLOEXEC);
    if (handle->stop_fd < 0)
        return error_errno("cannot create an eventfd");
    TRY(settle(handle, path));
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    struct error *error = thread_start(&handle->thread, work, handle);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    TRY(error);
    while (sem_wait(&handle->has_tried) < 0)
        continue;
    if (handle->has_started)
        return NULL;
    pthread_join(handle->thread, NULL);
    return handle->error;
}

static void destroy(dotperf_recorder *handle)
{
    pass_warnings(handle);
    record_options_deinit(&handle->options);
    close_pointee(&handle->stop_fd);
    sem_destroy(&handle->has_tried);
    string_vec_deinit(&handle->argv);
    free(handle->path);
    host_deinit(&handle->host);
    free(handle);
}

dotperf_error *dotperf_recorder_start(const dotperf_context *context, const char *path,
                                      const char *const *options, dotperf_recorder **recorder)
{
    dotperf_recorder *handle = must_malloc(sizeof(*handle));
    *handle = (dotperf_recorder){.lock = PTHREAD_MUTEX_INITIALIZER,
                                 .options = record_options_initial(&handle->environment)};
    host_init(&handle->host, context, options);
    handle->environment = (struct environment){.threads = handle->host.environment.threads,
                                               .variables = handle->host.environment.variables,
                                               .log = keep_warning,
                                               .host = handle};
    sem_init(&handle->has_tried, 0, 0);
    struct error *error = start(handle, path);
    *recorder = error ? NULL : handle;
    if (error)
        destroy(handle);
    else
        pass_warnings(handle);
    return public_error(error);
}

dotperf_error *dotperf_recorder_stop(dotperf_recorder *recorder)
{
    if (!recorder)
        return NULL;
    eventfd_write(recorder->stop_fd, 1);
    pthread_join(recorder->thread, NULL);
    struct error *error = recorder->error;
    destroy(recorder);
    return public_error(error);
}
