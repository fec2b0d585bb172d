/* Opening one event: stepping down to what the kernel allows, and explaining a refusal. */
#include "common/events/event.h"

#include "common/file.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

struct event event_dummy(const char *name)
{
    return (struct event){.name = must_strdup(name),
                          .attr = {.size = sizeof(struct perf_event_attr),
                                   .type = PERF_TYPE_SOFTWARE,
                                   .config = PERF_COUNT_SW_DUMMY,
                                   .sample_period = 1,
                                   .disabled = 1,
                                   .exclude_kernel = 1,
                                   .exclude_hv = 1}};
}

static void rename_event(struct event *event, char *name)
{
    free(event->name);
    event->name = name;
}

static bool concede_kernel(struct event *event)
{
    if (event->attr.exclude_kernel || event->has_privilege)
        return false;
    event->attr.exclude_kernel = event->attr.exclude_hv = event->attr.exclude_callchain_kernel = 1;
    event->concessions |= CONCEDED_KERNEL;
    return true;
}

/* Newest first: a kernel that lacks one of these lacks all before it. */
static bool concede_newest_feature(struct event *event)
{
    struct perf_event_attr *attr = &event->attr;
    if (attr->read_format & READ_FORMAT_LOST) {
        attr->read_format &= ~(uint64_t)READ_FORMAT_LOST;
        event->concessions |= CONCEDED_LOST_COUNTER;
    } else if (attr->build_id) {
        attr->build_id = 0;
        event->concessions |= CONCEDED_BUILD_ID;
    } else if (attr->ksymbol) {
        attr->ksymbol = 0;
        event->concessions |= CONCEDED_KSYMBOL;
    } else {
        return false;
    }
    return true;
}

static int open_once(struct event *event, int32_t tid, int32_t cpu, int group_fd)
{
    return (int)syscall(SYS_perf_event_open, &event->attr,
                        event->is_in_cgroup ? event->cgroup_fd : tid, cpu, group_fd,
                        PERF_FLAG_FD_CLOEXEC | (event->is_in_cgroup ? PERF_FLAG_PID_CGROUP : 0));
}

static bool means_unsupported(int errnum)
{
    return errnum == ENOENT || errnum == EOPNOTSUPP || errnum == ENXIO || errnum == EINVAL;
}

/*
 * PMUs disagree on two things: how precise they can be, and whether they must, or cannot, leave
 * guests out. Leaves `attr` at the first combination that opens, or as it was.
 */
static int open_for_pmu(struct event *event, int32_t tid, int32_t cpu, int group_fd)
{
    struct perf_event_attr *attr = &event->attr;
    if (attr->type == PERF_TYPE_SOFTWARE || attr->type == PERF_TYPE_TRACEPOINT ||
        attr->type == PERF_TYPE_BREAKPOINT)
        return open_once(event, tid, cpu, group_fd);
    const struct perf_event_attr wanted = *attr;
    bool guests_chosen = wanted.exclude_guest || wanted.exclude_host;
    int fd = -1;
    for (int precision = event->wants_max_precision ? 3 : wanted.precise_ip;
         precision >= (int)wanted.precise_ip; precision--) {
        for (int no_guests = !guests_chosen; no_guests >= 0; no_guests--) {
            attr->precise_ip = (uint8_t)precision & 3U;
            attr->exclude_guest = wanted.exclude_guest || no_guests;
            fd = open_once(event, tid, cpu, group_fd);
            if (fd >= 0)
                return fd;
        }
    }
    *attr = wanted;
    return fd;
}

static int open_first_time(struct event *event, int32_t tid, int32_t cpu, int group_fd)
{
    const struct event wanted = *event;
    for (;;) {
        int fd = open_for_pmu(event, tid, cpu, group_fd);
        if (fd >= 0)
            return fd;
        if ((errno == EACCES || errno == EPERM) && concede_kernel(event))
            continue;
        if (errno == EINVAL && concede_newest_feature(event))
            continue;
        event->attr = wanted.attr;
        event->concessions = wanted.concessions;
        if (!event->is_default || event->attr.type != PERF_TYPE_HARDWARE ||
            !means_unsupported(errno))
            return -1;
        event->attr.type = PERF_TYPE_SOFTWARE;
        event->attr.config = PERF_COUNT_SW_CPU_CLOCK;
        event->concessions |= CONCEDED_CYCLES;
        rename_event(event, must_strdup("cpu-clock"));
        return open_first_time(event, tid, cpu, group_fd);
    }
}

static struct error *advise_on_permission(struct error *error, const struct event *event,
                                          int32_t tid)
{
    int64_t paranoid = file_number(2, "/proc/sys/kernel/perf_event_paranoid");
    int needed = tid < 0 ? 0 : event->has_privilege && !event->attr.exclude_kernel ? 1 : 2;
    if (event->attr.type == PERF_TYPE_TRACEPOINT && event->attr.sample_type)
        needed = -1;
    if (geteuid() != 0 && paranoid > needed)
        return error_advise(error,
                            "%s needs root, CAP_PERFMON or 'sysctl kernel.perf_event_paranoid=%d' "
                            "(it is %" PRId64 ")",
                            tid < 0 ? "watching whole CPUs" : "this", needed, paranoid);
    if (geteuid() != 0 && error->errnum == EACCES)
        return error_advise(error, "only root may profile another user's process");
    return error_advise(error, "perf_event_open is forbidden here; in a container, add CAP_PERFMON "
                               "and allow the call in its seccomp profile");
}

static struct error *explain_refusal(const struct event *event, int32_t tid, int32_t cpu)
{
    struct error *error =
        cpu < 0 ? error_errno("cannot open the event '%s'", event->name)
                : error_errno("cannot open the event '%s' on CPU %d", event->name, cpu);
    if (event->is_in_cgroup && (error->errnum == EBADF || error->errnum == ENOENT) &&
        event->attr.type == PERF_TYPE_SOFTWARE)
        return error_advise(error,
                            "name a cgroup in the hierarchy that has the perf_event controller");
    switch (error->errnum) {
    case EACCES:
    case EPERM:
        return advise_on_permission(error, event, tid);
    case ENOENT:
    case ENXIO:
        return error_advise(error, "it is not supported on this machine, as is usual for hardware "
                                   "events in a virtual one; try -e cpu-clock");
    case EOPNOTSUPP:
    case EINVAL:
        return error_advise(error, event->attr.type == PERF_TYPE_BREAKPOINT
                                       ? "align the address to the length, and use w, rw or x"
                                       : "its PMU cannot sample it with these settings; remove "
                                         "modifiers such as :p, or try -e cpu-clock");
    case EMFILE:
    case ENFILE:
        return error_advise(error,
                            "raise the limit on open files (ulimit -n), or name fewer events");
    case ENOSPC:
        return error_advise(error, "no counter or breakpoint register is free; name fewer events");
    case ENOSYS:
        return error_advise(error, "this kernel or sandbox has no perf_event_open");
    default:
        return error;
    }
}

struct error *event_open(struct event *event, int32_t tid, int32_t cpu, int group_fd, int *fd)
{
    *fd = event->has_opened ? open_once(event, tid, cpu, group_fd)
                            : open_first_time(event, tid, cpu, group_fd);
    if (*fd < 0)
        return explain_refusal(event, tid, cpu);
    if (!event->has_opened && (event->concessions & CONCEDED_KERNEL) && !event_is_off_cpu(event))
        rename_event(event, must_asprintf("%s:u", event->name));
    if (!event->has_opened) /* from then on, several threads may be opening it */
        event->has_opened = true;
    if (event->filter && ioctl(*fd, PERF_EVENT_IOC_SET_FILTER, event->filter) < 0) {
        struct error *error =
            error_errno("the kernel refuses the filter '%s' for %s", event->filter, event->name);
        close_pointee(fd);
        error->errnum = 0; /* the event itself is supported */
        return error_advise(error, "use the fields that its format file in tracefs lists");
    }
    return NULL;
}

bool event_is_unsupported(const struct error *error)
{
    return means_unsupported(error->errnum) || error->errnum == ENODEV;
}
