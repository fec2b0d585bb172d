/* Where a CPU sits in its machine. */
#pragma once

#include "common/base.h"

/* -1 for what is not known. */
struct cpu_place {
    int32_t cpu, core, socket, node;
};
