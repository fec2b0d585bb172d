/*
 * Notices CPUs that go offline and come online, samples them again, and notes both in the
 * recording. It looks at sysfs on every tick, and at once when the kernel announces a CPU, which it
 * does not in every container. For the main thread only.
 */
#pragma once

#include "recorder/drain.h"

/* Set `socket_fd` to -1 in a zeroed one. */
struct hotplug {
    int socket_fd;        /* readable when the kernel announces a device; -1 where it will not */
    u64_vec incarnations; /* by CPU, as last noted; 0: offline */
    uint64_t next_look_ns;
    struct sink_file file;
};

void hotplug_init(struct hotplug *hotplug, const struct target *target);
/* With `is_last` it looks even if it has just done so, lest a gap at the end go unreported. */
MUST_CHECK struct error *hotplug_check(struct hotplug *hotplug, struct drain *drain, bool is_last);
void hotplug_deinit(struct hotplug *hotplug);
