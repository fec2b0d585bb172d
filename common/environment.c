#include "common/environment.h"

#include "common/parallel.h"
#include "common/text.h"

const char *environment_variable(const struct environment *environment, const char *name)
{
    size_t length = strlen(name);
    for (char *const *variable = environment->variables; variable && *variable; variable++)
        if (text_starts_with(*variable, name) && (*variable)[length] == '=')
            return *variable + length + 1;
    return NULL;
}

struct error *environment_progress(const struct environment *environment, const char *label,
                                   double fraction)
{
    if (!environment->progress || parallel_is_worker() ||
        environment->progress(environment->host, label, fraction))
        return NULL;
    return error_as(ERROR_CANCELLED, error_new("it was interrupted"));
}

void environment_log(const struct environment *environment, const char *code, const char *format,
                     ...)
{
    AUTO(buf_deinit) struct buf message = {0};
    FORMAT_ARGUMENTS(&message, format);
    if (environment->log)
        environment->log(environment->host, code, buf_string(&message));
}
