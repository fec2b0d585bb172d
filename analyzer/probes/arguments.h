/* The front door's part in probes: from functions and lines to the offsets that events take. */
#pragma once

#include "common/error.h"
#include "common/vec.h"

/* Rewrites the probes in each -e of a command line, up to its workload. */
MUST_CHECK struct error *probes_resolve_arguments(string_vec *arguments);
