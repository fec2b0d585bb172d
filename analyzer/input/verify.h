/* Checking that a recording is whole, without interpreting it. */
#pragma once

#include "analyzer/input/recording.h"

/* Reads every byte. What is wrong is noted in the recording, which is then not complete. */
MUST_CHECK struct error *recording_verify(struct recording *recording);
MUST_CHECK struct error *blob_checksum(const struct blob *blob, uint32_t *checksum);
