/* Events that a PMU describes in sysfs: `pmu/term=value,alias/`. */
#pragma once

#include "recorder/events/event.h"

/* In each of these, a NULL `root` is /sys/bus/event_source/devices. */

bool pmu_exists(const char *root, const char *pmu);
/*
 * Appends the PMUs that a name means: itself; or uncore_imc_0 and so on, for uncore_imc or imc; or
 * those of the cores, for cpu.
 */
void pmu_match(const char *root, const char *name, string_vec *pmus);
bool pmu_has_alias(const char *root, const char *pmu, const char *alias);
/* Sets the event's type to the PMU's and applies the terms. */
MUST_CHECK struct error *pmu_configure(const char *root, const char *pmu, const char *terms,
                                       struct event *event);
/* Applies terms that any event takes: period, freq, name and the config words. */
MUST_CHECK struct error *pmu_apply_common_terms(const char *terms, struct event *event);
/* Appends "pmu/alias/" for each named event of each PMU. */
void pmu_list_aliases(const char *root, string_vec *names);

/* Where the config of a generic event has the type of its PMU. */
enum { PMU_TYPE_SHIFT = 32 };

/* The PMU of one kind of core. */
struct core_pmu {
    char *name;
    uint32_t type;
    struct idset cpus;
};

typedef VEC(struct core_pmu) core_pmu_vec;

void pmu_list_cores(const char *root, core_pmu_vec *pmus);
void core_pmus_deinit(core_pmu_vec *pmus);
/* Whether it is a generic or raw event that is not yet limited to one kind of core. */
bool event_needs_core_pmu(const struct event *event);
/* Limits an event to the PMU's CPUs, and a generic one to its counters. */
void event_bind_to_pmu(struct event *event, const struct core_pmu *pmu);
