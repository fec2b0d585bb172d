/* What `run` learns from the recording that it has just made. */
#pragma once

#include "analyzer/cli/commands/reading.h"
#include "analyzer/profile/elapsed.h"
#include "analyzer/profile/rows.h"
#include "recorder/options.h"

/* Its names are borrowed. Those that are not known are NULL. */
struct top_wait {
    uint64_t total_ns, count;
    const char *comm, *syscall, *caller, *waker;
};

struct top_function {
    struct weight self;
    const char *name;
    const struct object *object;
    uint64_t path_ns; /* its self time on the critical path */
};

/* A zeroed one is empty. It must not move. */
struct findings {
    struct reading reading;
    struct profile path;       /* of the critical path, which the waits have their names from */
    struct elapsed elapsed;    /* all 0 if no waits were recorded */
    const struct event *event; /* that the functions are of; NULL if there is no sample */
    struct weight total;
    VEC(struct top_function) functions; /* the heaviest first, as are the waits */
    VEC(struct top_wait) waits;         /* those that the elapsed time was blocked by */
};

/* Call findings_deinit() even after a failure. */
MUST_CHECK struct error *findings_read(struct findings *findings,
                                       const struct record_options *recorded);
void findings_deinit(struct findings *findings);
