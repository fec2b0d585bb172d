/* Running numbered jobs on several threads. */
#pragma once

#include "common/environment.h"

#include <pthread.h>

enum { MAX_THREADS = 1024 };

/* `worker` is below the thread count and tells a job which private state is its own. */
typedef struct error *(*parallel_job)(void *context, size_t job, size_t worker);

/*
 * Runs jobs 0 to `job_count` - 1, started in that order, on up to `threads` threads, the caller's
 * among them. After an error no further job starts.
 */
MUST_CHECK struct error *parallel_run(size_t threads, size_t job_count, parallel_job job,
                                      void *context);
/* The same for long work, which the host follows under `label` (or NULL), and may cancel. */
MUST_CHECK struct error *parallel_work(const struct environment *environment, const char *label,
                                       size_t job_count, parallel_job job, void *context);

/* The number of CPUs that this process may run on. */
size_t parallel_default_threads(void);

/* Starts a thread with a small stack. */
MUST_CHECK struct error *thread_start(pthread_t *thread, void *(*run)(void *), void *argument);
