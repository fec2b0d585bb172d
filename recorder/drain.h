/*
 * The threads that copy rings to files. Each owns some CPUs, with their rings and files, and
 * shares nothing with the others.
 */
#pragma once

#include "recorder/capture.h"
#include "recorder/clock.h"

#include <pthread.h>

/* Every ring is drained at least this often. */
#define DRAIN_INTERVAL_NS (250 * NS_PER_MS)

struct drainer {
    const struct drain *drain;
    struct capture_cpu *cpus;
    size_t cpu_count;
    pthread_t thread;
    struct error *error;
};

/* A zeroed one is stopped. */
struct drain {
    const struct record_clock *clock;
    uint64_t sideband_interval_ns;
    int stop_fd;    /* an eventfd that ends the threads */
    int failure_fd; /* an eventfd that becomes readable when a thread has failed and ended */
    VEC(struct drainer) threads;
};

MUST_CHECK struct error *drain_start(struct drain *drain, struct capture *capture,
                                     const struct record_clock *clock,
                                     uint64_t sideband_interval_ns);
/* Drains once more, ends the threads, and returns the first error that any of them met. */
MUST_CHECK struct error *drain_stop(struct drain *drain);
