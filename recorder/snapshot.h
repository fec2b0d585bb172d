/* Describes tasks that were already running, from /proc, in the records that the kernel would use.
 */
#pragma once

#include "common/idset.h"
#include "recorder/identify.h"

/*
 * Appends `processes`, or all if that is NULL, to `file`. Sideband must be enabled already, so
 * that whatever changes meanwhile is recorded too. A process that has gone is left out.
 */
MUST_CHECK struct error *snapshot_write(const struct idset *processes, bool with_data_maps,
                                        struct identifier *identifier, struct sink_file *file);
