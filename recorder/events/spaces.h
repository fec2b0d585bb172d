/* Keeping all events to user space, or to the kernel. */
#pragma once

#include "recorder/events/event.h"

/* With a zeroed one, each event decides. */
struct spaces {
    bool only_user, only_kernel;
};

/* --all-user and --all-kernel, for a struct spaces. */
extern const struct option_spec space_option_specs[];

/* As :u or :k after each event that has neither. */
MUST_CHECK struct error *spaces_apply(struct spaces spaces, struct event_list *events);
