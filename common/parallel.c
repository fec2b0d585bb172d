#include "common/parallel.h"

#include "common/idset.h"

#include <errno.h>
#include <sched.h>
#include <stdatomic.h>
#include <time.h>
#include <unistd.h>

#define PROGRESS_INTERVAL_NS (20 * NS_PER_MS)

struct job_queue {
    const struct environment *environment;
    const char *label;
    parallel_job job;
    void *context;
    size_t job_count;
    atomic_size_t next_job;
    cpu_set_t allowed[MAX_CPUS / CPU_SETSIZE];
    size_t mask_bytes; /* 0 if that is not known */
};

struct worker {
    struct job_queue *queue;
    size_t index;
    pthread_t thread;
    struct error *error;
};

static _Thread_local bool is_worker;

static void *run_jobs_of_worker(void *argument)
{
    struct worker *worker = argument;
    struct job_queue *queue = worker->queue;
    is_worker |= worker->index > 0;
    if (worker->index && queue->mask_bytes)
        sched_setaffinity(0, queue->mask_bytes, queue->allowed);
    bool tells_progress = !worker->index && queue->environment->progress;
    /* A job that has been taken is always run, as a later one may be waiting for it. */
    for (uint64_t due_ns = 0; !worker->error;) {
        if (tells_progress && clock_now_ns(CLOCK_MONOTONIC) >= due_ns) {
            worker->error = environment_progress(
                queue->environment, queue->label,
                percent_of(min_u64(queue->next_job, queue->job_count), queue->job_count) / 100);
            due_ns = clock_now_ns(CLOCK_MONOTONIC) + PROGRESS_INTERVAL_NS;
        }
        size_t job = worker->error ? SIZE_MAX : atomic_fetch_add(&queue->next_job, 1);
        if (job >= queue->job_count)
            break;
        worker->error = queue->job(queue->context, job, worker->index);
    }
    if (worker->error)
        atomic_store(&queue->next_job, queue->job_count);
    return NULL;
}

/*
 * A new thread may wait behind its maker for longer than a whole run takes, with CPUs idle. So each
 * starts on the next CPU that is allowed, and is then free to move.
 */
static bool start_worker(struct worker *worker, size_t *cpu)
{
    const struct job_queue *queue = worker->queue;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    if (queue->mask_bytes) {
        do
            *cpu = (*cpu + 1) % (8 * queue->mask_bytes);
        while (!CPU_ISSET_S(*cpu, queue->mask_bytes, queue->allowed));
        cpu_set_t own[MAX_CPUS / CPU_SETSIZE] = {0};
        CPU_SET_S(*cpu, queue->mask_bytes, own);
#ifdef __GLIBC__ /* with musl, the kernel chooses */
        pthread_attr_setaffinity_np(&attributes, queue->mask_bytes, own);
#endif
    }
    bool has_started =
        pthread_create(&worker->thread, &attributes, run_jobs_of_worker, worker) == 0 ||
        pthread_create(&worker->thread, NULL, run_jobs_of_worker, worker) == 0;
    pthread_attr_destroy(&attributes);
    return has_started;
}

struct error *parallel_run(size_t threads, size_t job_count, parallel_job job, void *context)
{
    return parallel_work(&(struct environment){.threads = threads}, NULL, job_count, job, context);
}

struct error *parallel_work(const struct environment *environment, const char *label,
                            size_t job_count, parallel_job job, void *context)
{
    struct job_queue queue = {.environment = environment,
                              .label = label,
                              .job = job,
                              .context = context,
                              .job_count = job_count};
    size_t threads = max_u64(1, min_u64(environment->threads, job_count));
    AUTO_FREE struct worker *workers = must_calloc(threads, sizeof(*workers));
    workers[0].queue = &queue;
    if (threads > 1 && sched_getaffinity(0, sizeof(queue.allowed), queue.allowed) == 0)
        queue.mask_bytes = sizeof(queue.allowed);
    size_t started = 1, cpu = (size_t)sched_getcpu();
    for (; started < threads; started++) {
        workers[started] = (struct worker){.queue = &queue, .index = started};
        /* A thread that cannot start only makes the others do its share. */
        if (!start_worker(&workers[started], &cpu))
            break;
    }
    run_jobs_of_worker(&workers[0]);
    struct error *error = workers[0].error;
    for (size_t i = 1; i < started; i++) {
        pthread_join(workers[i].thread, NULL);
        error = error_first(error, workers[i].error);
    }
    return label ? error_first(error, environment_progress(environment, NULL, 1)) : error;
}

size_t parallel_default_threads(void)
{
    cpu_set_t allowed[MAX_CPUS / CPU_SETSIZE];
    if (sched_getaffinity(0, sizeof(allowed), allowed) < 0)
        return 1;
    return min_u64(MAX_THREADS, (size_t)CPU_COUNT_S(sizeof(allowed), allowed));
}

struct error *thread_start(pthread_t *thread, void *(*run)(void *), void *argument)
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 256 * KIB);
    errno = pthread_create(thread, &attributes, run, argument);
    struct error *error = errno ? error_errno("cannot start a thread") : NULL;
    pthread_attr_destroy(&attributes);
    return error_advise(error, "raise the process limit (ulimit -u)");
}

struct error *environment_progress(const struct environment *environment, const char *label,
                                   double fraction)
{
    if (!environment->progress || is_worker ||
        environment->progress(environment->host, label, fraction))
        return NULL;
    return error_as(ERROR_CANCELLED, error_new("it was interrupted"));
}
