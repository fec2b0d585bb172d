/* Finds the logs of the processes that had one PID: in the recording, or where they were written.
 */
#pragma once

#include "analyzer/symbols/jit.h"

/* Fills in `code`, which has only its pid. */
void jit_load(const struct jit *jit, struct jit_code *code);
