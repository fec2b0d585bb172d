/* The events that are times which `stat` takes by itself, without a counter. */
#pragma once

#include "recorder/counting/counters.h"

/* The `attr.config` of such an event. */
enum time_kind { TIME_DURATION, TIME_USER, TIME_SYSTEM };

/* As event_list_parse() on the struct event_list `field`, and it knows these events too. */
MUST_CHECK struct error *times_parse_events(void *field, const char *text);

/* A copy of event_option_specs whose -e does that, for the caller to free. */
struct option_spec *times_event_options(void) NEVER_NULL;

static inline bool event_is_time(const struct event *event)
{
    return event->attr.type == EVENT_TYPE_TIME;
}
