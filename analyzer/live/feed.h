/*
 * A running recorder, and the thread that takes its stream apart into files in memory. Nothing is
 * on disk, and the recorder ends with this process however that ends.
 */
#pragma once

#include <pthread.h>

#include "analyzer/input/warnings.h"
#include "common/buf.h"
#include "common/error.h"
#include "common/intern.h"
#include "recorder/options.h"

/* A zeroed one is stopped. */
struct feed {
    pid_t pid;
    int stream_fd, messages_fd;
    size_t taken_message_bytes;
    int wake_fd; /* an eventfd: much is waiting, the capture has begun, or the stream has ended */
    pthread_t thread;
    bool has_thread;

    pthread_mutex_t lock;
    pthread_cond_t was_taken;
    struct intern names;
    VEC(struct buf) waiting; /* by name */
    size_t waiting_bytes;
    uint64_t started_ns; /* when the capture was seen to have begun, or 0 */
    bool has_ended, is_stopping;
};

/* Forks a recorder, whose output must be "-". Call it before any other thread exists. */
MUST_CHECK struct error *feed_start(struct feed *feed, struct record_options *options);

struct feed_state {
    uint64_t started_ns;
    bool has_ended;
};

/* Hands over what has been appended to each file. Before the capture has begun, nothing is. */
struct feed_state feed_take(struct feed *feed,
                            void (*take)(void *context, const char *name, struct buf *bytes),
                            void *context);
/* Hands over the warnings that the recorder has printed since the last call. */
void feed_take_warnings(struct feed *feed, struct warnings *warnings);
/* Ends the recorder. If it had failed, the error is what it said. */
MUST_CHECK struct error *feed_stop(struct feed *feed);
