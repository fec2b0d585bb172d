/* --all-cgroups: the names of the cgroups that exist already. The kernel announces later ones. */
#pragma once

#include "common/buf.h"
#include "common/error.h"

/* Refuses a kernel that cannot tell a sample's cgroup. */
MUST_CHECK struct error *cgroups_check(void);
/* Appends a CGROUP record for each. */
void cgroups_describe(uint64_t time_ns, struct buf *records);
