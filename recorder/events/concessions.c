#include "recorder/events/concessions.h"

#include "recorder/events/pmu.h"

#include <errno.h>
#include <sys/syscall.h>
#include <time.h>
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

void event_rename(struct event *event, char *name)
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
    if (attr->inherit && (attr->sample_type & PERF_SAMPLE_READ)) {
        attr->inherit = 0;
        event->concessions |= CONCEDED_INHERIT;
    } else if (attr->read_format & READ_FORMAT_LOST) {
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

int event_open_once(struct event *event, int32_t tid, int32_t cpu, int group_fd)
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
    if (!event_is_hardware(event))
        return event_open_once(event, tid, cpu, group_fd);
    const struct perf_event_attr wanted = *attr;
    bool guests_chosen = wanted.exclude_guest || wanted.exclude_host;
    int fd = -1;
    for (int precision = event->wants_max_precision ? 3 : wanted.precise_ip;
         precision >= (int)wanted.precise_ip; precision--) {
        for (int no_guests = !guests_chosen; no_guests >= 0; no_guests--) {
            attr->precise_ip = (uint8_t)precision & 3U;
            attr->exclude_guest = wanted.exclude_guest || no_guests;
            fd = event_open_once(event, tid, cpu, group_fd);
            if (fd >= 0)
                return fd;
        }
    }
    *attr = wanted;
    return fd;
}

/* Before Linux 6.6, Arm's driver takes no type in a generic config, and the CPU chooses the PMU. */
static bool concede_pmu_type(struct event *event, int32_t cpu)
{
    if (!event->is_on_arm_cluster || !(event->attr.config >> PMU_TYPE_SHIFT) || cpu < 0)
        return false;
    event->attr.config &= UINT32_MAX;
    return true;
}

/* Looks at the errno of the opening that failed. */
static bool concede_cycles(struct event *event)
{
    struct perf_event_attr *attr = &event->attr;
    bool may = event->is_default ? means_unsupported(errno)
                                 : event->may_be_clock && (errno == ENOENT || errno == ENXIO);
    if (!may || attr->type != PERF_TYPE_HARDWARE || (attr->sample_type & PERF_SAMPLE_BRANCH_STACK))
        return false;
    if (errno == EINVAL && attr->use_clockid && attr->clockid != CLOCK_MONOTONIC &&
        attr->clockid != CLOCK_MONOTONIC_RAW)
        event->concessions |= CONCEDED_FOR_CLOCK;
    attr->type = PERF_TYPE_SOFTWARE;
    attr->config = PERF_COUNT_SW_CPU_CLOCK;
    attr->precise_ip = 0;
    attr->sample_type &= ~(uint64_t)PERF_SAMPLE_DATA_SRC;
    event->concessions |= CONCEDED_CYCLES;
    const char *cycles = strstr(event->name, "cycles");
    if (event->is_default || cycles)
        event_rename(event, must_asprintf("cpu-clock%s",
                                          event->is_default ? "" : cycles + strcspn(cycles, ":/")));
    return true;
}

int event_open_first_time(struct event *event, int32_t tid, int32_t cpu, int group_fd)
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
        if (errno == ENOENT && concede_pmu_type(event, cpu))
            continue;
        event->attr = wanted.attr;
        event->concessions = wanted.concessions;
        return concede_cycles(event) ? event_open_first_time(event, tid, cpu, group_fd) : -1;
    }
}

bool event_would_open(struct event trial, int32_t tid, int32_t cpu, int group_fd)
{
    trial.is_default = trial.may_be_clock = false;
    trial.attr.disabled = 1;
    trial.attr.enable_on_exec = 0;
    AUTO_CLOSE int fd = event_open_first_time(&trial, tid, cpu, group_fd);
    return fd >= 0;
}

bool event_is_unsupported(const struct error *error)
{
    return means_unsupported(error->errnum) || error->errnum == ENODEV;
}
