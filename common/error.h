/*
 * The one error convention. A function that can fail returns `struct error *`, NULL on success.
 * The caller owns the error: it passes it up, adding context, or frees it. A message names the
 * cause and, after a semicolon, the fix.
 */
#pragma once

#include "common/base.h"

struct error {
    char *message;
    int errnum;      /* errno of the call that failed, or 0 */
    int exit_status; /* a workload's, to pass on; otherwise 0 */
    bool is_usage;   /* the command line was wrong: exit status 2 */
};

enum { EXIT_USAGE = 2 };

MUST_CHECK struct error *error_new(const char *format, ...) PRINTF_LIKE(1) NEVER_NULL;
MUST_CHECK struct error *error_usage(const char *format, ...) PRINTF_LIKE(1) NEVER_NULL;
/* Not a failure of ours: it only carries a status up to main(), with no message. NULL for 0. */
MUST_CHECK struct error *error_of_status(int exit_status);
/* "MESSAGE: strerror(errno)" */
MUST_CHECK struct error *error_errno(const char *format, ...) PRINTF_LIKE(1) NEVER_NULL;
/* "CONTEXT: MESSAGE". NULL stays NULL. */
MUST_CHECK struct error *error_context(struct error *error, const char *format, ...) PRINTF_LIKE(2);
/* "MESSAGE; ADVICE". NULL stays NULL. */
MUST_CHECK struct error *error_advise(struct error *error, const char *format, ...) PRINTF_LIKE(2);
/* Returns `first` unless it is NULL, and frees the error that it does not return. */
MUST_CHECK struct error *error_first(struct error *first, struct error *second);
void error_free(struct error *error);
/* Frees `error` and tells whether there was one: for failures that have a planned fallback. */
bool failed(struct error *error);
/* Prints and frees `error`, and returns the exit status that goes with it. */
int error_report(struct error *error);

/* One line on stderr, with control characters made inert. */
void notice(const char *format, ...) PRINTF_LIKE(1);

#define TRY(expression)                          \
    do {                                         \
        struct error *try_error_ = (expression); \
        if (try_error_)                          \
            return try_error_;                   \
    } while (0)
