/* Notices CPUs that go offline and come online, samples them again, and notes both in the
 * recording. */
#pragma once

#include "recorder/drain.h"

/* Set `socket_fd` to -1 in a zeroed one. */
struct hotplug {
    int socket_fd; /* readable when the kernel announces a device; -1 where it will not */
    struct idset online;
    uint64_t next_look_ns;
    struct sink_file file;
};

void hotplug_init(struct hotplug *hotplug, const struct target *target);
MUST_CHECK struct error *hotplug_tend(struct hotplug *hotplug, struct drain *drain);
void hotplug_deinit(struct hotplug *hotplug);
