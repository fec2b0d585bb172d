#include "common/error.h"

#include "common/buf.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

static struct error *error_from(struct buf *message, int errnum, enum error_code code)
{
    struct error *error = must_malloc(sizeof(*error));
    *error = (struct error){.message = buf_take(message), .errnum = errnum, .code = code};
    return error;
}

struct error *error_new(const char *format, ...)
{
    struct buf message = {0};
    FORMAT_ARGUMENTS(&message, format);
    return error_from(&message, 0, ERROR_FAILED);
}

struct error *error_usage(const char *format, ...)
{
    struct buf message = {0};
    FORMAT_ARGUMENTS(&message, format);
    return error_from(&message, 0, ERROR_USAGE);
}

struct error *error_errno(const char *format, ...)
{
    int errnum = errno;
    struct buf message = {0};
    FORMAT_ARGUMENTS(&message, format);
    buf_printf(&message, ": %s", strerror(errnum));
    return error_from(&message, errnum,
                      errnum == ENOENT || errnum == ESRCH   ? ERROR_NOT_FOUND
                      : errnum == EACCES || errnum == EPERM ? ERROR_FORBIDDEN
                                                            : ERROR_FAILED);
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

struct error *error_as(enum error_code code, struct error *error)
{
    if (error && error->code == ERROR_FAILED)
        error->code = code;
    return error;
}
