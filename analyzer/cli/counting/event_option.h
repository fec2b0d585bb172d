/*
 * What -e means to `stat`. It also takes times, which need no counter, and it keeps one name for
 * the events that are to be summed.
 */
#pragma once

#include "recorder/counting/counters.h"

/* The `attr.config` of a time. */
enum time_kind { TIME_DURATION, TIME_USER, TIME_SYSTEM };
enum { TIME_KINDS = TIME_SYSTEM + 1 };

extern const char *const time_names[TIME_KINDS];

/* As event_list_parse() on the struct event_list `field`, with those additions. */
MUST_CHECK struct error *counted_events_parse(void *field, const char *text);

/* A copy of event_option_specs whose -e does that, for the caller to free. */
struct option_spec *counted_event_options(void) NEVER_NULL;

static inline bool event_is_time(const struct event *event)
{
    return event->attr.type == EVENT_TYPE_TIME;
}
