/*
 * The thread for slow work, which the drain threads must not wait for. It copies the kernel's files
 * at once. After background_follow(), it deletes the recording that fell out of rotation, and
 * follows the sideband files to identify mapped files.
 */
#pragma once

#include "recorder/capture.h"
#include "recorder/identify.h"

#include <pthread.h>
#include <semaphore.h>

/* A zeroed one is stopped. */
struct background {
    struct sink *sink, *output;
    const struct record_options *options;
    bool with_kernel;
    pthread_t thread;
    pthread_mutex_t lock; /* over the identifier and the sideband files */
    sem_t has_kernel_files;
    sem_t follow, stop;
    const struct capture *capture;
    struct identifier *identifier;
    struct error *error;
    uint64_t cpu_ns; /* once it has ended */
};

MUST_CHECK struct error *background_start(struct background *background, struct sink *sink,
                                          const struct record_options *options);
void background_await_kernel_files(struct background *background);
/* The same, but briefly: reading kallsyms takes a CPU for tens of milliseconds, which a workload
 * should not have to share, yet a slow disk or pipe must not hold the workload back. */
void background_give_head_start(struct background *background);
/* Hands `identifier` over to the thread. `output` is the sink, or the folder that it is in. */
void background_follow(struct background *background, const struct capture *capture,
                       struct identifier *identifier, struct sink *output);
/* Catches up, and then keeps the thread from the identifier and the files until the release. */
void background_hold(struct background *background);
/* Again, during a hold. */
void background_catch_up(struct background *background);
void background_release(struct background *background);
/* Reads the sideband to its end, so call it after the last drain. */
MUST_CHECK struct error *background_stop(struct background *background);
