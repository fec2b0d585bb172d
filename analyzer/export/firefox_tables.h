/* A recording, arranged as the Firefox Profiler wants it. Rows are numbered as time meets them. */
#pragma once

#include "analyzer/profile/profile.h"
#include "format/fields.h"

enum firefox_category {
    CATEGORY_OTHER,
    CATEGORY_USER,
    CATEGORY_KERNEL,
    CATEGORY_GENERATED,
    CATEGORY_BLOCKED,
    CATEGORY_RUNNABLE,
    FIREFOX_CATEGORIES
};

/* NO_ID stands for what is absent. Names are in `strings`. */
struct firefox_function {
    uint32_t name, library, source, first_line;
};

struct firefox_frame {
    uint32_t function, line, inline_depth, category;
};

struct firefox_stack {
    uint32_t prefix, frame;
};

struct firefox_sample {
    uint64_t time_ns, period;
    uint32_t stack;
};

struct firefox_marker {
    uint64_t time_ns, duration_ns;
    uint32_t stack, event, category;
    uint32_t fields; /* in `field_texts` */
};

/* One thread's samples of one event. That of the main event has the thread's markers too. */
struct firefox_track {
    int32_t pid, tid, cpu; /* the last is -1, except for the idle task */
    uint32_t event;
    uint32_t comm; /* the last that it had, in the machine's names */
    uint64_t first_ns, last_ns;
    VEC(struct firefox_sample) samples;
    VEC(struct firefox_marker) markers;
};

struct firefox_event {
    uint32_t name;
    u32_vec fields; /* the names of those that any marker had */
};

/* A zeroed one is empty. */
struct firefox_tables {
    const struct session *session;
    const struct profile *profile;
    uint32_t main_event; /* the first that has samples */
    uint64_t first_ns, last_ns;
    struct intern strings;
    struct intern field_texts; /* members of a JSON object, each after a comma */
    VEC(struct firefox_event) events;
    u32_vec libraries; /* objects */
    u32_vec sources;   /* paths, in `strings` */
    VEC(struct firefox_function) functions;
    VEC(struct firefox_frame) frames;
    VEC(struct firefox_stack) stacks;
    VEC(struct firefox_track) tracks;
};

/* Call firefox_tables_deinit() even after a failure. */
MUST_CHECK struct error *firefox_tables_build(struct firefox_tables *tables,
                                              const struct session *session,
                                              const struct profile *profile);
void firefox_tables_deinit(struct firefox_tables *tables);

/* Whether its hits are markers. Those of the main event are samples as well. */
static inline bool firefox_marks(const struct event *event)
{
    return event_is_interval(event) || event_has_fields(event);
}

/* Appends the JSON string that is a field's key in a marker. */
void firefox_add_key(struct buf *out, const char *field);
