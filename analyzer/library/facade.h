/* What the parts of the library's facade share. */
#pragma once

#include "analyzer/library/dotperf.h"
#include "common/environment.h"
#include "common/vec.h"

struct dotperf_context {
    string_vec variables; /* ends with NULL */
    dotperf_progress_function *progress;
    dotperf_warning_function *warning;
    void *user;
};

/* A handle's own copy of a context and of options. It must not move. A zeroed one is empty. */
struct host {
    struct dotperf_context context;
    struct environment environment;
    string_vec options; /* ends with NULL */
};

/* Either may be NULL. */
void host_init(struct host *host, const dotperf_context *context, const char *const *options);
void host_deinit(struct host *host);

static inline const char *const *host_options(const struct host *host)
{
    return (const char *const *)host->options.items;
}

/* A dotperf_error is a struct error. */
static inline dotperf_error *public_error(struct error *error)
{
    return (dotperf_error *)error;
}
