/* The kernel's generic events, by the names that perf users know. */
#pragma once

#include "format/event.h"

/* Sets the type and config of a hardware, software, cache or raw (rNNN) event. */
bool event_name_lookup(const char *name, struct perf_event_attr *attr);
/* Appends every hardware, software and cache name. */
void event_names_list(string_vec *names);
/* A name for an event of which only the attributes are known, for the caller to free. */
char *event_name_of(const struct perf_event_attr *attr);
