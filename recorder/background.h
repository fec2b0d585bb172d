/*
 * The thread for slow work, which neither the drain threads nor the start of the workload should
 * wait for. It copies the kernel's files at once. After background_follow(), it deletes the
 * recording that fell out of rotation, and follows the sideband files to identify mapped files.
 */
#pragma once

#include "recorder/capture.h"
#include "recorder/identify.h"

#include <pthread.h>
#include <semaphore.h>

/* A zeroed one is stopped. */
struct background {
    struct sink *sink;
    bool with_kernel;
    pthread_t thread;
    sem_t follow, stop;
    const struct capture *capture;
    struct identifier *identifier;
    struct error *error;
};

MUST_CHECK struct error *background_start(struct background *background, struct sink *sink,
                                          bool with_kernel);
/* Hands `identifier` over to the thread. */
void background_follow(struct background *background, const struct capture *capture,
                       struct identifier *identifier);
/* Reads the sideband to its end, so call it after the last drain. */
MUST_CHECK struct error *background_stop(struct background *background);
