/* Why the kernel would not open an event, and what would help. */
#pragma once

#include "recorder/events/event.h"

/* What decides whether this process may open an event. */
struct privileges {
    int64_t paranoid;
    bool has_admin, has_perfmon; /* in the first user namespace, where the kernel looks */
    bool is_root;
};

/*
 * What to do about an event that needs perf_event_paranoid to be at most `needed`, for the caller
 * to free; or NULL if that setting is not in the way.
 */
char *privileges_advice(const struct privileges *privileges, int needed);

/* Call it with errno as perf_event_open left it. */
MUST_CHECK struct error *refusal_explain(const struct event *event, int32_t tid, int32_t cpu,
                                         int group_fd);
