/* One event for all kinds of core. Which kind a thread ran on is the scheduler's choice. */
#pragma once

#include "analyzer/profile/profile.h"

/*
 * Gives the samples of twins to the first of them, and renames that. The others keep their numbers,
 * and are left without samples. An event that the filter names by its PMU stays as it is. Call it
 * after profile_join().
 */
void profile_merge_twins(struct profile *profile, const struct filter *filter);
