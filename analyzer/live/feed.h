/* The thread that takes a running recorder's stream apart into files in memory. */
#pragma once

#include <pthread.h>

#include "common/buf.h"
#include "common/error.h"
#include "common/intern.h"
#include "common/vec.h"

/* Whoever writes the stream. */
struct feed_source {
    /* Ends the stream, unless it `has_ended`; in that case it returns why, if that is an error. */
    struct error *(*stop)(void *context, bool has_ended);
    void *context;
};

/* A zeroed one is stopped. */
struct feed {
    struct feed_source source;
    int stream_fd;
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

/* Takes `stream_fd` over. Call feed_stop() even if it fails. */
MUST_CHECK struct error *feed_start(struct feed *feed, int stream_fd, struct feed_source source);

struct feed_state {
    uint64_t started_ns;
    bool has_ended;
};

/* Hands over what has been appended to each file. Before the capture has begun, nothing is. */
struct feed_state feed_take(struct feed *feed,
                            void (*take)(void *context, const char *name, struct buf *bytes),
                            void *context);
/* Ends the recorder. If it had failed, the error is what it said. */
MUST_CHECK struct error *feed_stop(struct feed *feed);
