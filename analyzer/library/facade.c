#include "analyzer/library/facade.h"

#include "common/parallel.h"
#include "common/version.h"

_Static_assert((int)DOTPERF_FAILED == ERROR_FAILED && (int)DOTPERF_BAD_ARGUMENT == ERROR_USAGE &&
                   (int)DOTPERF_NOT_FOUND == ERROR_NOT_FOUND &&
                   (int)DOTPERF_FORBIDDEN == ERROR_FORBIDDEN &&
                   (int)DOTPERF_BAD_INPUT == ERROR_BAD_INPUT &&
                   (int)DOTPERF_UNSUPPORTED == ERROR_UNSUPPORTED &&
                   (int)DOTPERF_CANCELLED == ERROR_CANCELLED,
               "the public codes are the core's");

/* The commands have their own, which says why it ends. */
__attribute__((weak)) void out_of_memory(void)
{
    abort();
}

const char *dotperf_version(void)
{
    return DOTPERF_VERSION;
}

dotperf_code dotperf_error_code(const dotperf_error *error)
{
    return (dotperf_code)((const struct error *)error)->code;
}

const char *dotperf_error_message(const dotperf_error *error)
{
    return ((const struct error *)error)->message;
}

void dotperf_error_free(dotperf_error *error)
{
    error_free((struct error *)error);
}

static void copy_list(string_vec *copy, const char *const *strings)
{
    for (; strings && *strings; strings++)
        vec_push(copy, must_strdup(*strings));
    vec_push(copy, NULL);
}

dotperf_context *dotperf_context_create(char *const *variables, dotperf_progress_function *progress,
                                        dotperf_warning_function *warning, void *user)
{
    dotperf_context *context = must_malloc(sizeof(*context));
    *context = (dotperf_context){.progress = progress, .warning = warning, .user = user};
    copy_list(&context->variables, (const char *const *)variables);
    return context;
}

void dotperf_context_free(dotperf_context *context)
{
    if (context)
        string_vec_deinit(&context->variables);
    free(context);
}

static bool pass_progress(void *argument, const char *label, double fraction)
{
    const dotperf_context *context = argument;
    return context->progress(context->user, label, fraction);
}

/* Remarks are for a person at a terminal. */
static void pass_warning(void *argument, const char *code, const char *message)
{
    const dotperf_context *context = argument;
    if (code)
        context->warning(context->user, code, message);
}

void host_init(struct host *host, const dotperf_context *context, const char *const *options)
{
    *host = (struct host){0};
    if (context)
        host->context = (dotperf_context){{0}, context->progress, context->warning, context->user};
    copy_list(&host->context.variables,
              context ? (const char *const *)context->variables.items : NULL);
    copy_list(&host->options, options);
    host->environment =
        (struct environment){.threads = parallel_default_threads(),
                             .variables = host->context.variables.items,
                             .progress = host->context.progress ? pass_progress : NULL,
                             .log = host->context.warning ? pass_warning : NULL,
                             .host = &host->context};
}

void host_deinit(struct host *host)
{
    string_vec_deinit(&host->context.variables);
    string_vec_deinit(&host->options);
}
