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
    cpu_set_t allowed[MAX_CPUS / CPU_SETSIZE];
    size_t mask_bytes; /* 0 if that is not known */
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
    if (worker->index && run->mask_bytes)
        sched_setaffinity(0, run->mask_bytes, run->allowed);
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

/*
 * A new thread may wait behind its maker for longer than a whole run takes, with CPUs idle. So each
 * starts on the next CPU that is allowed, and is then free to move.
 */
static bool start_worker(struct worker *worker, size_t *cpu)
{
    const struct run *run = worker->run;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    if (run->mask_bytes) {
        do
            *cpu = (*cpu + 1) % (8 * run->mask_bytes);
        while (!CPU_ISSET_S(*cpu, run->mask_bytes, run->allowed));
        cpu_set_t own[MAX_CPUS / CPU_SETSIZE] = {0};
        CPU_SET_S(*cpu, run->mask_bytes, own);
#ifdef __GLIBC__ /* with musl, the kernel chooses */
        pthread_attr_setaffinity_np(&attributes, run->mask_bytes, own);
#endif
    }
    bool has_started =
        pthread_create(&worker->thread, &attributes, run_jobs_of_worker, worker) == 0 ||
        pthread_create(&worker->thread, NULL, run_jobs_of_worker, worker) == 0;
    pthread_attr_destroy(&attributes);
    return has_started;
}

struct error *parallel_run(size_t threads, size_t job_count, parallel_job job, void *context,
                           const char *label)
{
    struct run run = {.job = job, .context = context, .job_count = job_count};
    threads = max_u64(1, min_u64(threads, job_count));
    AUTO_FREE struct worker *workers = must_calloc(threads, sizeof(*workers));
    workers[0] =
        (struct worker){.run = &run, .label = label && isatty(STDERR_FILENO) ? label : NULL};
    if (threads > 1 && sched_getaffinity(0, sizeof(run.allowed), run.allowed) == 0)
        run.mask_bytes = sizeof(run.allowed);
    size_t started = 1, cpu = (size_t)sched_getcpu();
    for (; started < threads; started++) {
        workers[started] = (struct worker){.run = &run, .index = started};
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
