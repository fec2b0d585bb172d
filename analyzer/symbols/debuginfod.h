/*
 * Files from the servers in DEBUGINFOD_URLS. libdebuginfod brings curl and TLS with it, so it is
 * loaded only when that is set and a file is wanted. Thread-safe: each file is asked for once, and
 * several may be on their way. Once a server has failed to connect or answer, nothing more is
 * asked, and only the local cache is looked in.
 */
#pragma once

#include "common/environment.h"
#include "common/intern.h"
#include "format/build_id.h"

#include <pthread.h>

struct debuginfod {
    const struct environment *environment;
    bool is_set;
    char *cache; /* the library's folder, or NULL */
    pthread_mutex_t lock;
    pthread_cond_t has_arrived;
    bool has_tried_library, is_unreachable;
    void *library;
    VEC(void *) idle_clients;
    char *problem; /* the first failure other than "not found", or NULL */
    struct intern requests;
    VEC(struct download {
        bool is_done;
        char *path; /* NULL where it failed */
    }) downloads;   /* by request */
};

/* How many downloads are worth having on their way at once. */
enum { DEBUGINFOD_DOWNLOADS = 8 };

void debuginfod_init(struct debuginfod *debuginfod, const struct environment *environment);

static inline bool debuginfod_is_set(const struct debuginfod *debuginfod)
{
    return debuginfod->is_set;
}

/* Where the file is in the local cache, or NULL. `name` is for showing progress. */
const char *debuginfod_fetch(struct debuginfod *debuginfod, const struct build_id *id,
                             bool is_executable, const char *name);
void debuginfod_deinit(struct debuginfod *debuginfod);
