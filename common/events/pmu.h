/* Events that a PMU describes in sysfs: `pmu/term=value,alias/`. */
#pragma once

#include "common/events/event.h"

/* In each of these, a NULL `root` is /sys/bus/event_source/devices. */

bool pmu_exists(const char *root, const char *pmu);
/* Sets the event's type to the PMU's and applies the terms. */
MUST_CHECK struct error *pmu_configure(const char *root, const char *pmu, const char *terms,
                                       struct event *event);
/* Applies terms that any event takes: period, freq, name and the config words. */
MUST_CHECK struct error *pmu_apply_common_terms(const char *terms, struct event *event);
/* Appends "pmu/alias/" for each named event of each PMU. */
void pmu_list_aliases(const char *root, string_vec *names);
