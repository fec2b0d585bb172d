#include "analyzer/input/warnings.h"

#include "common/buf.h"

void warn(struct warnings *warnings, const char *code, const char *format, ...)
{
    struct buf message = {0};
    va_list arguments;
    va_start(arguments, format);
    buf_vprintf(&message, format, arguments);
    va_end(arguments);
    vec_push(warnings, (struct warning){code, buf_take(&message)});
}

void warnings_add_all(struct warnings *warnings, const struct warnings *more)
{
    VEC_EACH (warning, more)
        warn(warnings, warning->code, "%s", warning->message);
}

void warnings_drop(struct warnings *warnings, const char *prefix)
{
    size_t kept = 0;
    VEC_EACH (warning, warnings) {
        if (strncmp(warning->code, prefix, strlen(prefix)) != 0)
            warnings->items[kept++] = *warning;
        else
            free(warning->message);
    }
    warnings->count = kept;
}

void warnings_deinit(struct warnings *warnings)
{
    VEC_EACH (warning, warnings)
        free(warning->message);
    vec_deinit(warnings);
}
