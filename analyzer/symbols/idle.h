/*
 * The kernel's idle loop. In a PID namespace the idle task and every task outside have the id 0,
 * and only the code that they run tells them apart.
 */
#pragma once

#include "analyzer/symbols/kernel_symbols.h"

/* A zeroed one is empty. Any number of threads may read it. */
struct idle_code {
    struct span *items; /* ascending */
    size_t count, capacity;
};

void idle_code_find(struct idle_code *code, const struct kernel_symbols *symbols);
/* Whether a kernel sample, or any of its callers, is in it. */
bool idle_code_holds(const struct idle_code *code, const struct sample *sample);
