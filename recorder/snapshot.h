/* Describes tasks that were already running, from /proc, in the records that the kernel would use.
 */
#pragma once

#include "common/idset.h"
#include "recorder/identify.h"
#include "recorder/options.h"

enum { EVERY_PROCESS = -1 };

/*
 * Writes tasks.trace, of the target; with a `workload_pid` of EVERY_PROCESS, of all, as is needed
 * once the target may have children. Sideband must be enabled already, so that whatever changes
 * meanwhile is recorded too. A process that has gone is left out. `copy` may be NULL.
 */
MUST_CHECK struct error *snapshot_write(const struct record_options *options, int32_t workload_pid,
                                        struct identifier *identifier, uint64_t *size_bytes,
                                        struct buf *copy);
/*
 * The same for a later segment. Of the processes in `listed` it reads those in `chosen`. It reads
 * all that are not listed, and lists them. The records in `more` go at the end.
 */
MUST_CHECK struct error *snapshot_write_again(const struct record_options *options,
                                              const struct idset *chosen, struct idset *listed,
                                              const struct buf *more, struct identifier *identifier,
                                              uint64_t *size_bytes, struct buf *copy);
