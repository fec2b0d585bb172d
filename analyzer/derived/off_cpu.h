/*
 * Time off the CPU. Each switch away from a thread is paired with the next switch to it, and the
 * pair becomes a sample whose leaf says why the thread waited.
 */
#pragma once

#include "analyzer/derived/derived.h"

extern const struct deriver off_cpu_deriver;

/* Whether it is the name of such a leaf. */
bool is_wait_state(const char *function_name);
