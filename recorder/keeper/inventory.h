/* Writes a summary that lists the files whose end a reader could not otherwise check. */
#pragma once

#include "format/metadata.h"
#include "recorder/sink.h"

/*
 * Nothing may be writing under kernel/, objects/ or jit/ any more. A stream gets no list, as its
 * summary comes after all else.
 */
MUST_CHECK struct error *inventory_write_summary(struct sink *sink, struct summary *summary);
