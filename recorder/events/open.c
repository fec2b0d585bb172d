/* Opening one event, or saying why it cannot be opened. */
#include "recorder/events/concessions.h"
#include "recorder/events/refusal.h"

#include <errno.h>
#include <sys/ioctl.h>

struct error *event_open(struct event *event, int32_t tid, int32_t cpu, int group_fd, int *fd)
{
    *fd = event->has_opened ? event_open_once(event, tid, cpu, group_fd)
                            : event_open_first_time(event, tid, cpu, group_fd);
    if (*fd < 0)
        return refusal_explain(event, tid, cpu, group_fd);
    if (!event->has_opened && (event->concessions & CONCEDED_KERNEL) && !event_is_off_cpu(event))
        event_rename(event, must_asprintf("%s:u", event->name));
    if (!event->has_opened) /* from then on, several threads may be opening it */
        event->has_opened = true;
    if (event->filter && ioctl(*fd, PERF_EVENT_IOC_SET_FILTER, event->filter) < 0) {
        struct error *error =
            error_errno("the kernel refuses the filter '%s' for %s", event->filter, event->name);
        close_pointee(fd);
        error->errnum = EBADMSG; /* the event itself is supported */
        error->code = ERROR_USAGE;
        return error_advise(error, "use the fields that its format file in tracefs lists");
    }
    return NULL;
}
