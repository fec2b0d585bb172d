/* An errno has many causes, so advice on an event's settings is tried before it is given. */
#include "recorder/events/refusal.h"

#include "common/file.h"

#include <errno.h>
#include <inttypes.h>
#include <linux/capability.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* CAP_PERFMON, which headers before Linux 5.8 lack. */
enum { CAPABILITY_PERFMON = 38 };
/* Above this, the kernels of Debian and Ubuntu ask for CAP_SYS_ADMIN before anything else. */
enum { HIGHEST_USUAL_PARANOID = 2 };

static struct privileges privileges_read(void)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {0};
    AUTO_FREE char *ids = file_text("/proc/self/uid_map");
    if (!ids || strstr(ids, "4294967295"))
        syscall(SYS_capget, &header, sets);
    uint64_t effective = sets[0].effective | (uint64_t)sets[1].effective << 32;
    return (struct privileges){
        .paranoid = file_number(HIGHEST_USUAL_PARANOID, "/proc/sys/kernel/perf_event_paranoid"),
        .has_admin = effective >> CAP_SYS_ADMIN & 1,
        .has_perfmon = effective >> CAPABILITY_PERFMON & 1,
        .is_root = geteuid() == 0};
}

char *privileges_advice(const struct privileges *privileges, int needed)
{
    bool is_strict = privileges->paranoid > HIGHEST_USUAL_PARANOID;
    if (privileges->has_admin || privileges->paranoid <= needed ||
        (privileges->has_perfmon && !is_strict))
        return NULL;
    return must_asprintf(
        "needs %s%s or 'sysctl kernel.perf_event_paranoid=%d' (it is %" PRId64 ")",
        privileges->is_root ? "the host's " : "root, ", is_strict ? "CAP_SYS_ADMIN" : "CAP_PERFMON",
        privileges->has_perfmon ? HIGHEST_USUAL_PARANOID : needed, privileges->paranoid);
}

/* An opening that failed. It borrows what the event points at. */
struct attempt {
    struct event event;
    int32_t tid, cpu;
    int group_fd;
};

static void drop_precision(struct attempt *attempt)
{
    attempt->event.attr.precise_ip = 0;
}

static void drop_exclusions(struct attempt *attempt)
{
    struct perf_event_attr *attr = &attempt->event.attr;
    attr->exclude_user = attr->exclude_kernel = attr->exclude_hv = attr->exclude_idle = 0;
    attr->exclude_host = attr->exclude_guest = 0;
}

static void use_monotonic_clock(struct attempt *attempt)
{
    attempt->event.attr.clockid = attempt->event.attr.use_clockid ? CLOCK_MONOTONIC : 0;
}

static void leave_group(struct attempt *attempt)
{
    attempt->group_fd = -1;
}

static void drop_stacks(struct attempt *attempt)
{
    struct perf_event_attr *attr = &attempt->event.attr;
    attr->sample_type &=
        ~(uint64_t)(PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER);
    attr->sample_regs_user = attr->sample_stack_user = 0;
}

static void drop_branches(struct attempt *attempt)
{
    attempt->event.attr.sample_type &= ~(uint64_t)PERF_SAMPLE_BRANCH_STACK;
    attempt->event.attr.branch_sample_type = 0;
}

static void take_any_branch(struct attempt *attempt)
{
    attempt->event.attr.branch_sample_type = PERF_SAMPLE_BRANCH_ANY;
}

static void drop_physical_addresses(struct attempt *attempt)
{
    attempt->event.attr.sample_type &= ~(uint64_t)PERF_SAMPLE_PHYS_ADDR;
}

static void watch_cpus(struct attempt *attempt)
{
    const struct idset *cpus = &attempt->event.cpus;
    attempt->tid = -1;
    attempt->cpu = attempt->cpu >= 0 ? attempt->cpu : cpus->count ? cpus->items[0] : 0;
    attempt->event.attr.inherit = 0;
}

static void only_count(struct attempt *attempt)
{
    struct perf_event_attr *attr = &attempt->event.attr;
    drop_stacks(attempt);
    attr->sample_period = attr->sample_type = attr->freq = 0;
    attempt->group_fd = -1;
}

static void only_count_cpus(struct attempt *attempt)
{
    only_count(attempt);
    watch_cpus(attempt);
}

static const struct {
    void (*change)(struct attempt *attempt);
    const char *advice;
} remedies[] = {
    {drop_precision, "it cannot be that precise; remove the modifier p, or write P"},
    {drop_exclusions, "its PMU counts all or nothing; remove modifiers such as :u"},
    {use_monotonic_clock, "it cannot read that clock; leave out -k"},
    {take_any_branch, "this processor cannot choose branches so; use -b in place of -j, or "
                      "--call-graph unwind in place of lbr"},
    {drop_branches, "this processor records no branches for it; leave out -b and -j, or use "
                    "--call-graph unwind in place of lbr"},
    {drop_physical_addresses, "it cannot have physical addresses; leave out --phys-data"},
    {leave_group, "it cannot be in that group; name it outside the braces"},
    {drop_stacks, "it cannot have stacks; leave out -g and --call-graph"},
    {watch_cpus, "it works only on whole CPUs; give -a"},
    {only_count, "the kernel does not let it be sampled; 'dotperf stat' can count it"},
    {only_count_cpus, "the kernel does not let it be sampled; 'dotperf stat -a' can count it"},
};

static const char *find_remedy(const struct attempt *failure)
{
    for (size_t i = 0; i < ARRAY_SIZE(remedies); i++) {
        struct attempt trial = *failure;
        remedies[i].change(&trial);
        if (event_would_open(trial.event, trial.tid, trial.cpu, trial.group_fd))
            return remedies[i].advice;
    }
    return NULL;
}

static bool may_watch(int32_t tid)
{
    AUTO(event_deinit) struct event dummy = event_dummy("trial");
    return event_would_open(dummy, tid, -1, -1);
}

static struct error *advise_on_permission(struct error *error, const struct attempt *failure)
{
    const struct perf_event_attr *attr = &failure->event.attr;
    const struct privileges privileges = privileges_read();
    bool may_watch_itself = may_watch(0);
    if (!may_watch_itself && error->errnum == EPERM)
        return error_advise(error,
                            "a sandbox forbids perf_event_open; in a container, add %s and "
                            "allow the call in its seccomp profile",
                            privileges.paranoid > HIGHEST_USUAL_PARANOID ? "CAP_SYS_ADMIN"
                                                                         : "CAP_PERFMON");
    if (may_watch_itself && failure->tid > 0 && !may_watch(failure->tid))
        return error_advise(error,
                            "only %sroot may profile another user's process, or a setuid one",
                            privileges.is_root ? "the host's " : "");
    bool sees_kernel = (failure->event.has_privilege && !attr->exclude_kernel) ||
                       (attr->sample_type & PERF_SAMPLE_PHYS_ADDR) ||
                       (attr->branch_sample_type & PERF_SAMPLE_BRANCH_KERNEL);
    int needed = attr->type == PERF_TYPE_TRACEPOINT && attr->sample_type ? -1
                 : failure->tid < 0                                      ? 0
                 : sees_kernel                                           ? 1
                                                                         : 2;
    AUTO_FREE char *advice = privileges_advice(&privileges, needed);
    if (advice)
        return error_advise(error, "%s %s", failure->tid < 0 ? "watching whole CPUs" : "this",
                            advice);
    const char *remedy = find_remedy(failure);
    return error_advise(error, "%s",
                        remedy ? remedy
                        : !privileges.has_admin && may_watch_itself
                            ? "it needs CAP_SYS_ADMIN, which the host's root has"
                        : may_watch_itself
                            ? "the kernel lets nobody open it so; choose another event"
                            : "a security module such as SELinux forbids it; see the audit log");
}

static struct error *advise_on_settings(struct error *error, const struct attempt *failure)
{
    const struct event *event = &failure->event;
    const char *remedy = find_remedy(failure);
    if (remedy)
        return error_advise(error, "%s", remedy);
    if (event->attr.type == PERF_TYPE_BREAKPOINT)
        return error_advise(error,
                            "align the address to a length of 1, 2, 4 or 8, and use w, rw or x");
    const struct privileges privileges = privileges_read();
    AUTO_FREE char *advice =
        event->attr.type >= PERF_TYPE_MAX ? privileges_advice(&privileges, 0) : NULL;
    return advice
               ? error_advise(error, "it does not open for a task's user space alone, and more %s",
                              advice)
               : error_advise(error,
                              "this kernel cannot open it; 'dotperf list' shows those that it can");
}

struct error *refusal_explain(const struct event *event, int32_t tid, int32_t cpu, int group_fd)
{
    const struct attempt failure = {*event, tid, cpu, group_fd};
    struct error *error =
        cpu < 0 ? error_errno("cannot open the event '%s'", event->name)
                : error_errno("cannot open the event '%s' on CPU %d", event->name, cpu);
    if (event_is_unsupported(error) || error->errnum == ENOSYS)
        error->code = ERROR_UNSUPPORTED;
    if (event->is_in_cgroup && (error->errnum == EBADF || error->errnum == ENOENT) &&
        event->attr.type == PERF_TYPE_SOFTWARE)
        return error_advise(error,
                            "name a cgroup in the hierarchy that has the perf_event controller");
    switch (error->errnum) {
    case EACCES:
    case EPERM:
        return advise_on_permission(error, &failure);
    case ENOENT:
    case ENXIO:
        if (event->attr.type == PERF_TYPE_TRACEPOINT || event->attr.type == PERF_TYPE_BREAKPOINT)
            return advise_on_settings(error, &failure);
        if (event->attr.sample_type & PERF_SAMPLE_BRANCH_STACK)
            return error_advise(error, "branches need a hardware counter, which a virtual machine "
                                       "seldom has; leave out -b, -j and --call-graph lbr");
        return error_advise(error, "it is not supported on this machine, as is usual for hardware "
                                   "events in a virtual one; try -e cpu-clock");
    case EOPNOTSUPP:
    case EINVAL:
        return advise_on_settings(error, &failure);
    case ENODATA:
        return error_advise(error, "on this processor, loads need mem-loads-aux to lead their "
                                   "group; 'dotperf mem record' does that");
    case EMFILE:
        return error_advise(
            error, "raise the hard limit on open files (ulimit -Hn), or name fewer events");
    case ENFILE:
        return error_advise(error, "raise the sysctl fs.file-max, or name fewer events");
    case ENOSPC:
        return error_advise(error, "no counter or breakpoint register is free; name fewer events");
    case ENOSYS:
        return error_advise(error, "this kernel or sandbox has no perf_event_open");
    default:
        return error;
    }
}
