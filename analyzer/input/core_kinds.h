/*
 * A processor with several kinds of core has a PMU for each kind, and an event is opened on each:
 * cpu_core/cycles/u and cpu_atom/cycles/u. Such events are twins, and only their names tell.
 */
#pragma once

#include <stddef.h>

/* The length of the core's PMU with which an event's name begins, or 0. */
size_t core_kind_length(const char *event_name);
/* What an event and its twins are called together, as cycles:u; or NULL. The caller frees it. */
char *twins_name(const char *event_name);
