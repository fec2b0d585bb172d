/* Which CPUs there are, and where they sit. */
#pragma once

#include "common/error.h"
#include "common/idset.h"
#include "format/cpu_place.h"

/* Ways to group CPUs, from the smallest group up. */
enum cpu_level { LEVEL_CPU, LEVEL_CORE, LEVEL_SOCKET, LEVEL_NODE };

/* The value of --threads. NULL is "cpu". */
MUST_CHECK struct error *cpu_level_parse(const char *text, enum cpu_level *level);

/* `kind` is "online" or "present". */
void cpus_read(const char *kind, struct idset *cpus);
struct cpu_place cpu_locate(int32_t cpu);
/* For an online CPU: never 0, and another each time that it comes online, if sysfs is there. */
uint64_t cpu_incarnation(int32_t cpu);
/* Equal for the CPUs of one group, and near for groups that are near. */
uint64_t cpu_group_key(const struct cpu_place *place, enum cpu_level level);
/* The CPUs that this thread may run on. */
void cpus_allowed(struct idset *cpus);
