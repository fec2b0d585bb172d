#include "recorder/events/spaces.h"

const struct option_spec space_option_specs[] = {
    {"all-user", 0, OPTION_FLAG, NULL, "only user space, as :u after every event",
     offsetof(struct spaces, only_user), NULL},
    {"all-kernel", 0, OPTION_FLAG, NULL, "only the kernel, as :k after every event",
     offsetof(struct spaces, only_kernel), NULL},
    {0},
};

struct error *spaces_apply(struct spaces spaces, struct event_list *events)
{
    if (spaces.only_user && spaces.only_kernel)
        return error_usage("only user space and only the kernel leaves nothing; choose one");
    VEC_EACH (event, events) {
        if (event->has_privilege || (!spaces.only_user && !spaces.only_kernel))
            continue;
        event->has_privilege = true;
        event->attr.exclude_hv = 1;
        event->attr.exclude_kernel = spaces.only_user;
        event->attr.exclude_user = spaces.only_kernel;
    }
    return NULL;
}
