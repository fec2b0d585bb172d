#include "common/parallel.h"

#include "common/idset.h"

#include <errno.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

struct run {
    parallel_job job;
    void *context;
    size_t job_count;
    atomic_size_t next_job;
};

struct worker {
    struct run *run;
    size_t index;
    const char *label; /* set for the one that draws progress */
    pthread_t thread;
    struct error *error;
};

static void *run_jobs_of_worker(void *argument)
{
    struct worker *worker = argument;
    struct run *run = worker->run;
    uint64_t draw_at_ns = worker->label ? clock_now_ns(CLOCK_MONOTONIC) + 500 * NS_PER_MS : 0;
    bool drew = false;
    for (size_t job; (job = atomic_fetch_add(&run->next_job, 1)) < run->job_count;) {
        if (worker->label && clock_now_ns(CLOCK_MONOTONIC) >= draw_at_ns) {
            fprintf(stderr, "\r%s %.0f%%", worker->label, percent_of(job, run->job_count));
            draw_at_ns = clock_now_ns(CLOCK_MONOTONIC) + 100 * NS_PER_MS;
            drew = true;
        }
        worker->error = run->job(run->context, job, worker->index);
        if (worker->error) {
            atomic_store(&run->next_job, run->job_count);
            break;
        }
    }
    if (drew)
        fputs("\r\033[K", stderr);
    return NULL;
}

struct error *parallel_run(size_t threads, size_t job_count, parallel_job job, void *context,
                           const char *label)
{
    struct run run = {.job = job, .context = context, .job_count = job_count};
    threads = max_u64(1, min_u64(threads, job_count));
    AUTO_FREE struct worker *workers = must_calloc(threads, sizeof(*workers));
    workers[0] =
        (struct worker){.run = &run, .label = label && isatty(STDERR_FILENO) ? label : NULL};
    size_t started = 1;
    for (; started < threads; started++) {
        workers[started] = (struct worker){.run = &run, .index = started};
        /* A thread that cannot start only makes the others do its share. */
        if (pthread_create(&workers[started].thread, NULL, run_jobs_of_worker, &workers[started]) !=
            0)
            break;
    }
    run_jobs_of_worker(&workers[0]);
    struct error *error = workers[0].error;
    for (size_t i = 1; i < started; i++) {
        pthread_join(workers[i].thread, NULL);
        error = error_first(error, workers[i].error);
    }
    return error;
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
