/*
 * The one error convention. A function that can fail returns `struct error *`, NULL on success.
 * The caller owns the error: it passes it up, adding context, or frees it. A message names the
 * cause and, after a semicolon, the fix.
 */
#pragma once

#include "common/base.h"

/* What kind of failure it is. dotperf.h gives these numbers to its users. */
enum error_code {
    ERROR_FAILED = 1,
    ERROR_USAGE, /* an option or argument is wrong */
    ERROR_NOT_FOUND,
    ERROR_FORBIDDEN,
    ERROR_BAD_INPUT, /* a file is not what it should be */
    ERROR_UNSUPPORTED,
    ERROR_CANCELLED,
};

struct error {
    char *message;
    enum error_code code;
    int errnum;      /* errno of the call that failed, or 0 */
    int exit_status; /* a workload's, to pass on; otherwise 0 */
};

MUST_CHECK struct error *error_new(const char *format, ...) PRINTF_LIKE(1) NEVER_NULL;
MUST_CHECK struct error *error_usage(const char *format, ...) PRINTF_LIKE(1) NEVER_NULL;
/* Not a failure of ours: it only carries a status up to main(), with no message. NULL for 0. */
MUST_CHECK struct error *error_of_status(int exit_status);
/* Gives a code to an error that has only ERROR_FAILED. NULL stays NULL. */
MUST_CHECK struct error *error_as(enum error_code code, struct error *error);
/* "MESSAGE: strerror(errno)", with the code that goes with errno. */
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

#define TRY(expression)                          \
    do {                                         \
        struct error *try_error_ = (expression); \
        if (try_error_)                          \
            return try_error_;                   \
    } while (0)
