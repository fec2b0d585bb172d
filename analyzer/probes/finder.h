/* From a probe's binary, function or line to the file and offsets that the kernel takes. */
#pragma once

#include "recorder/events/probe.h"

/* A probe_finder. It also refuses, or warns of, a return probe that would harm the program. */
MUST_CHECK struct error *probe_find(struct user_probe *probe);
/* It also takes calls, and so needs Zydis, which the library does without. */
MUST_CHECK struct error *probe_find_with_calls(struct user_probe *probe);
