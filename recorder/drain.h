/*
 * The threads that copy rings to files. Each owns some CPUs, with their rings and files, and
 * shares nothing with the others, unless it unwinds. Until a group's thread is needed, the main
 * thread watches it.
 */
#pragma once

#include "recorder/capture.h"
#include "recorder/clock.h"

#include <poll.h>
#include <pthread.h>

/* Every ring is drained at least this often. */
#define DRAIN_INTERVAL_NS (250 * NS_PER_MS)

typedef VEC(struct pollfd) pollfd_vec;

struct drainer {
    const struct drain *drain;
    struct drain_group *group;
    pollfd_vec watched; /* each CPU's two rings */
    struct ring_scratch scratch;
    bool is_running;
    bool is_waiting; /* for a file that the samples in one of its rings need */
    pthread_t thread;
    uint64_t cpu_ns;
    struct error *error;
};

/* A zeroed one is stopped. */
struct drain {
    struct capture *capture;
    const struct record_clock *clock;
    uint64_t sideband_interval_ns, next_tick_ns;
    int stop_fd;  /* an eventfd that ends the threads */
    int alarm_fd; /* an eventfd that becomes readable when a thread has failed, or the allowance is
                     spent */
    VEC(struct drainer) drainers;
    uint64_t cpu_ns; /* of the threads that have ended */
};

MUST_CHECK struct error *drain_start(struct drain *drain, struct capture *capture,
                                     const struct record_clock *clock,
                                     uint64_t sideband_interval_ns);
/* After drain_stop(). */
MUST_CHECK struct error *drain_resume(struct drain *drain, const struct record_clock *clock);
/* Appends the rings that have no thread yet. */
void drain_list_idle(const struct drain *drain, pollfd_vec *watched);
/* Starts the threads that have become needed. Call it at least every sideband interval. */
MUST_CHECK struct error *drain_start_needed(struct drain *drain);
/* After a CPU came back, since the kernel has moved its thread away. */
void drain_pin_all(const struct drain *drain);
/* Drains once more, ends the threads, and returns the first error that any of them met. */
MUST_CHECK struct error *drain_stop(struct drain *drain);
