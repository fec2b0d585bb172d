/*
 * Files from the servers in DEBUGINFOD_URLS. libdebuginfod brings curl and TLS with it, so it is
 * loaded only when that is set and a file is wanted. Thread-safe; each file is asked for once.
 */
#pragma once

#include "common/intern.h"
#include "format/build_id.h"

#include <pthread.h>

struct debuginfod {
    pthread_mutex_t lock;
    bool has_tried_library;
    void *library, *client;
    char *problem; /* the first failure other than "not found", or NULL */
    struct intern requests;
    string_vec paths; /* by request; NULL where it failed */
};

/* Where the file is in the local cache, or NULL. `name` is for showing progress. */
const char *debuginfod_fetch(struct debuginfod *debuginfod, const struct build_id *id,
                             bool is_executable, const char *name);
void debuginfod_deinit(struct debuginfod *debuginfod);
