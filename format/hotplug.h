/* The file `hotplug`: CPUs that went offline or came online during a recording. */
#pragma once

#include "common/buf.h"
#include "format/cpu_place.h"

struct cpu_change {
    uint64_t time_ns; /* when it was noticed */
    struct cpu_place place;
    bool is_online;
    bool is_covered, is_sampled; /* it has sideband from now on; and samples */
};

/* Appends one line. */
void cpu_change_format(const struct cpu_change *change, struct buf *out);
bool cpu_change_parse(const char *line, struct cpu_change *change);
