/* Finds the processes that the kernel stopped recording; format/detached.h says how they look. */
#pragma once

#include "analyzer/input/recording.h"
#include "analyzer/machine/machine.h"

/* If there are any, it warns, and the recording is not complete. */
void judge_detached(struct recording *recording, const struct machine *machine);
