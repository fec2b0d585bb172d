/* perf's definitions of probes, which need not be added here, but can be tried. */
#pragma once

#include "common/environment.h"

/*
 * Makes and removes the probe that `definition` (FUNC or FUNC%return) names, in `binary` or, if
 * that is NULL, in the kernel. Then it says which event to ask for. For a definition with more in
 * it, which perf's name for the event would not bring back, the error says that.
 */
MUST_CHECK struct error *probe_definition_try(const char *definition, const char *binary,
                                              const struct environment *environment, bool is_quiet);
