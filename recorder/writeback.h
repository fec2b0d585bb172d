/*
 * Keeps a long recording from filling memory with dirty pages, whose forced writing would stall
 * other programs. Starting a write can block, so it has a thread of its own, from when it is
 * needed.
 */
#pragma once

#include "recorder/capture.h"

#include <pthread.h>
#include <semaphore.h>

/* A zeroed one is stopped. */
struct writeback {
    const struct capture *capture;
    pthread_t thread;
    sem_t work;
    atomic_bool must_stop;
    uint64_t requested_bytes; /* the size of the recording when it was last woken */
};

void writeback_wake_if_due(struct writeback *writeback, const struct capture *capture);
void writeback_stop(struct writeback *writeback);
