/*
 * Time off the CPU. Each switch away from a thread is paired with the next switch to it, and the
 * pair becomes a sample in a derived stream, which every view then reads as it does any other.
 */
#pragma once

#include "analyzer/profile/analysis.h"

enum wait_state { WAIT_BLOCKED, WAIT_PREEMPTED, WAIT_BEGUN_EARLIER, WAIT_STATES };

/* Such a sample's leaf says why the thread waited. It is at an address where no kernel has code. */
extern const struct ksymbol_record wait_symbols[WAIT_STATES];
bool is_wait_state(const char *function_name);

/* Adds the streams to a recording whose model has been built. */
MUST_CHECK struct error *off_cpu_derive(struct analysis *analysis);
