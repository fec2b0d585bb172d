#include "common/error.h"

#include "common/text.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Formats the variable arguments of the calling function into a struct buf. */
#define FORMAT_ARGUMENTS(out, format)          \
    do {                                       \
        va_list arguments;                     \
        va_start(arguments, format);           \
        buf_vprintf((out), format, arguments); \
        va_end(arguments);                     \
    } while (0)

static struct error *error_from(struct buf *message, int errnum, bool is_usage)
{
    struct error *error = must_malloc(sizeof(*error));
    *error = (struct error){.message = buf_take(message), .errnum = errnum, .is_usage = is_usage};
    return error;
}

struct error *error_new(const char *format, ...)
{
    struct buf message = {0};
    FORMAT_ARGUMENTS(&message, format);
    return error_from(&message, 0, false);
}

struct error *error_usage(const char *format, ...)
{
    struct buf message = {0};
    FORMAT_ARGUMENTS(&message, format);
    return error_from(&message, 0, true);
}

struct error *error_errno(const char *format, ...)
{
    int errnum = errno;
    struct buf message = {0};
    FORMAT_ARGUMENTS(&message, format);
    buf_printf(&message, ": %s", strerror(errnum));
    return error_from(&message, errnum, false);
}

static struct error *reword(struct error *error, struct buf *message)
{
    free(error->message);
    error->message = buf_take(message);
    return error;
}

struct error *error_context(struct error *error, const char *format, ...)
{
    if (!error)
        return NULL;
    struct buf message = {0};
    FORMAT_ARGUMENTS(&message, format);
    buf_printf(&message, ": %s", error->message);
    return reword(error, &message);
}

struct error *error_advise(struct error *error, const char *format, ...)
{
    if (!error)
        return NULL;
    struct buf message = {0};
    buf_printf(&message, "%s; ", error->message);
    FORMAT_ARGUMENTS(&message, format);
    return reword(error, &message);
}

struct error *error_first(struct error *first, struct error *second)
{
    if (!first)
        return second;
    error_free(second);
    return first;
}

void error_free(struct error *error)
{
    if (error)
        free(error->message);
    free(error);
}

bool failed(struct error *error)
{
    bool was_error = error != NULL;
    error_free(error);
    return was_error;
}

struct error *error_of_status(int exit_status)
{
    struct error *error = exit_status ? error_new("%s", "") : NULL;
    if (error)
        error->exit_status = exit_status;
    return error;
}

int error_report(struct error *error)
{
    int status = error->exit_status ? error->exit_status
                 : error->is_usage  ? EXIT_USAGE
                                    : exit_status_failure;
    if (*error->message)
        notice("%s", error->message);
    error_free(error);
    return status;
}

void notice(const char *format, ...)
{
    AUTO(buf_deinit) struct buf message = {0};
    FORMAT_ARGUMENTS(&message, format);
    AUTO_FREE char *inert = text_inert(buf_string(&message));
    fprintf(stderr, "dotperf: %s\n", inert);
}
