/*
 * All that the core gets from its host, which is a command's main or a user of the library. The
 * core itself prints nothing and reads no variable. A zeroed one has one thread, no variables and
 * no callbacks.
 */
#pragma once

#include "common/error.h"

struct environment {
    size_t threads;
    char *const *variables; /* as `environ`, or NULL */
    /*
     * Called now and then during long work, on the thread that asked for it. `label` is NULL if
     * there is nothing to show, or no longer. False cancels the work, and must then be repeated.
     */
    bool (*progress)(void *host, const char *label, double fraction);
    /* `code` is a warning's, or NULL for a remark. */
    void (*log)(void *host, const char *code, const char *message);
    void *host;
    /* Then debug files are mapped, which is faster than copying them, but faults if one shrinks. */
    bool handles_bus_errors;
};

/* As getenv(). */
const char *environment_variable(const struct environment *environment, const char *name);
/* Returns an ERROR_CANCELLED if the host wants no more. On a worker thread, it does nothing. */
MUST_CHECK struct error *environment_progress(const struct environment *environment,
                                              const char *label, double fraction);
void environment_log(const struct environment *environment, const char *code, const char *format,
                     ...) PRINTF_LIKE(3);
