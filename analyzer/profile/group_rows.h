/* The part of building rows that puts the events of a group side by side. */
#pragma once

#include "analyzer/profile/rows.h"

/*
 * Leaves one row of `all` for each group and each value of the keys, under the group's leader, and
 * fills in `group_weights`. A row's own weights are the leader's. No tree can be built afterwards.
 */
void rows_join_groups(struct rows *rows);
