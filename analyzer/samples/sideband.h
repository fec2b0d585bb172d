/* Builds the machine model from a recording's snapshot and sideband, without touching a sample. */
#pragma once

#include "analyzer/input/recording.h"
#include "analyzer/machine/machine.h"

/* For a live recording, it extends the model.
 * `lost_records` is how many sideband records the kernel dropped. Warnings go to the recording. */
MUST_CHECK struct error *sideband_load(struct recording *recording, struct machine *machine,
                                       uint64_t *lost_records);
