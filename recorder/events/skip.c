/* A glob means those of its tracepoints that the kernel will open. */
#include "recorder/events/event.h"

#include "common/buf.h"

#include <errno.h>

enum { MAX_NAMES_TOLD = 8 };

bool event_list_skip(struct event_list *list, size_t index, const struct error *error)
{
    struct event *event = &list->items[index];
    size_t matches = 0;
    VEC_EACH (other, list)
        matches += other->glob == event->glob;
    /* One that is bound to some CPUs may come after events that are open on others. */
    if (!event->glob || matches < 2 || event->has_opened || event->cpus.count ||
        !(event_is_unsupported(error) || error->errnum == EPERM || error->errnum == EACCES))
        return false;
    vec_push(&list->skipped, must_strdup(event->name));
    if (event->leader == index && index + 1 < list->count && event[1].leader == index) {
        event[1].attr.disabled = event->attr.disabled; /* it leads the group now */
        event[1].attr.enable_on_exec = event->attr.enable_on_exec;
    }
    event_deinit(event);
    memmove(event, event + 1, (--list->count - index) * sizeof(*event));
    VEC_EACH (other, list)
        other->leader -= other->leader > index;
    return true;
}

void event_list_tell_skipped(struct event_list *list, const struct environment *environment)
{
    size_t count = list->skipped.count;
    AUTO(buf_deinit) struct buf names = {0};
    for (size_t i = 0; i < min_u64(count, MAX_NAMES_TOLD); i++)
        buf_printf(&names, "%s%s", i ? ", " : "", list->skipped.items[i]);
    if (count > MAX_NAMES_TOLD)
        buf_printf(&names, " and %zu more", count - MAX_NAMES_TOLD);
    if (count)
        environment_log(environment, "events-skipped",
                        "skipped %s, which the kernel will not open; name one alone to see why",
                        buf_string(&names));
    string_vec_deinit(&list->skipped);
}
