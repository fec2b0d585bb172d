/*
 * The probes that time a function's calls. They are on its first instruction and on those by which
 * it leaves, so that nothing on the program's stack is changed.
 */
#pragma once

#include "analyzer/probes/binary.h"
#include "recorder/events/probe.h"

/* Sets the sites of a PROBE_CALL on `function`, whose copies begin at `entries`. */
MUST_CHECK struct error *call_sites_find(struct user_probe *probe, const struct binary *binary,
                                         const char *function, const u64_vec *entries, bool is_go);
