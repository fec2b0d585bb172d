/* One name for each thread or process, although it may have had several. */
#pragma once

#include "analyzer/profile/profile.h"
#include "common/map64.h"

/*
 * Maps each id, as a uint32_t, to the name under which it weighs most, in the naming's strings.
 * The profile needs DETAIL_TID and DETAIL_COMM, or for processes DETAIL_PID and DETAIL_PROCESS.
 */
void task_names_find(const struct profile *profile, bool of_processes, struct map64 *names);
