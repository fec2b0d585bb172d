#include "common/environment.h"

#include "common/text.h"

const char *environment_variable(const struct environment *environment, const char *name)
{
    size_t length = strlen(name);
    for (char *const *variable = environment->variables; variable && *variable; variable++)
        if (text_starts_with(*variable, name) && (*variable)[length] == '=')
            return *variable + length + 1;
    return NULL;
}

void environment_log(const struct environment *environment, const char *code, const char *format,
                     ...)
{
    AUTO(buf_deinit) struct buf message = {0};
    FORMAT_ARGUMENTS(&message, format);
    if (environment->log)
        environment->log(environment->host, code, buf_string(&message));
}
