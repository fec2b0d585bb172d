/*
 * A recording that is open, with the model of its machine and the means to name its addresses.
 * Profiles are built from it, one at a time, and any number of cursors may be reading it meanwhile.
 * It must not move. session_open_input() and then session_prepare() open one.
 */
#pragma once

#include "analyzer/samples/read_options.h"
#include "analyzer/samples/resolver.h"
#include "analyzer/symbols/batch.h"

struct session {
    const struct read_options *options; /* borrowed */
    struct recording recording;         /* which has the environment */
    struct filter filter;               /* that of the options, bound to this recording */
    struct machine machine;
    uint64_t lost_sideband;
    struct locator locator;
    struct jit jit;
    struct rule_book *rules; /* NULL if no sample has a stack */
    struct idle_code idle_code;
    struct resolver_setup resolver_setup;
    VEC(struct kept_names) kept_names; /* by object; only for a live recording */
};

/* Opens only the recording, in a zeroed session. `path` (NULL: the default) and `options` must
 * outlive it. */
MUST_CHECK struct error *session_open_input(struct session *session,
                                            const struct environment *environment, const char *path,
                                            const struct read_options *options);
/* The same for one who can add up the parts of a folder. `part` is NULL for the first. */
MUST_CHECK struct error *session_open_part(struct session *session,
                                           const struct environment *environment, const char *path,
                                           const struct read_options *options,
                                           const struct input_request *part);
/* Builds the model of the machine from the sideband. */
MUST_CHECK struct error *session_load_model(struct session *session);
/* For a live recording: forgets its warnings, and adds the latest sideband. */
MUST_CHECK struct error *session_extend_model(struct session *session);
/* Call it even after a failure. */
void session_deinit(struct session *session);

/* Also if it has none, and --inline asks for the frames that debug information gives. */
bool session_has_stacks(const struct session *session);

static inline size_t session_threads(const struct session *session)
{
    return session->recording.environment.threads;
}
