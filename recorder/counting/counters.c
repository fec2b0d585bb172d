#include "recorder/counting/counters.h"

#include "common/file.h"
#include "common/proc.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define PMU_ROOT "/sys/bus/event_source/devices"
#define READ_TIMES (PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING)

enum { ATTACH_ATTEMPTS = 5 };
/* Two counters are never read at the same instant, so a gap below 1/50 is not multiplexing. */
enum { SKEW_DIVISOR = 50 };

/* Where the counters of a group are opened. */
enum reach {
    REACH_NONE,
    REACH_THREAD,   /* once for each thread */
    REACH_EACH_CPU, /* for each thread on each CPU */
    REACH_MACHINE,  /* for all tasks on each CPU */
};

bool event_is_uncore(const struct event *event)
{
    AUTO(string_vec_deinit) string_vec pmus = {0};
    if (event->cpus.count && event->attr.type >= PERF_TYPE_MAX)
        directory_list(AT_FDCWD, PMU_ROOT, &pmus);
    VEC_EACH (pmu, &pmus) {
        if (file_number(-1, PMU_ROOT "/%s/type", *pmu) != event->attr.type)
            continue;
        AUTO_FREE char *mask = file_text(PMU_ROOT "/%s/cpumask", *pmu);
        return mask != NULL;
    }
    return false;
}

static bool misses_a_cpu(const struct event *event, const struct target *target)
{
    VEC_EACH (cpu, &target->online_cpus)
        if (!event_runs_on(event, *cpu))
            return true;
    return false;
}

static enum reach reach_of(const struct counters *counters, const struct event *event)
{
    const struct target *target = counters->target;
    if ((target->kind == TARGET_CPUS && !counters->is_by_thread) || event_is_uncore(event))
        return REACH_MACHINE;
    /* Before Linux 6.6, only the CPU tells an Arm kernel which PMU a generic event is for. */
    bool needs_cpu = event->is_on_arm_cluster && misses_a_cpu(event, target);
    return target->has_chosen_cpus || needs_cpu ? REACH_EACH_CPU : REACH_THREAD;
}

/* `reaches` has an item for each event. Only events with the `wanted` one are opened. */
static struct error *open_on(struct counters *counters, enum reach *reaches, enum reach wanted,
                             int32_t tid, int32_t cpu, bool at_exec)
{
    int leader_fd = -1;
    for (uint32_t i = 0; i < counters->events->count; i++) {
        struct event *event = &counters->events->items[i];
        leader_fd = event->leader == i ? -1 : leader_fd;
        if (reaches[i] != wanted || (cpu >= 0 && !event_runs_on(event, cpu)))
            continue;
        event->attr.read_format = READ_TIMES;
        event->attr.sample_period = event->attr.freq = 0;
        event->attr.inherit = counters->inherits && tid >= 0;
        event->attr.disabled = leader_fd < 0;
        event->attr.enable_on_exec = leader_fd < 0 && at_exec;
        event->is_in_cgroup = counters->target->cgroup;
        event->cgroup_fd = counters->target->cgroup_fd;
        struct counter counter = {
            .event = i,
            .tid = tid,
            .cpu = cpu,
            .is_leader = leader_fd < 0,
            .starts_at_exec = at_exec,
            .is_partial = tid >= 0 && (cpu >= 0 || misses_a_cpu(event, counters->target))};
        struct error *error = event_open(event, tid, cpu, leader_fd, &counter.fd);
        if (error && event_list_skip(counters->events, i, error)) {
            error_free(error);
            memmove(reaches + i, reaches + i + 1, (counters->events->count - i) * sizeof(*reaches));
            i--; /* the next one has taken its place */
            continue;
        }
        bool is_bad_cgroup = event->is_in_cgroup && event->attr.type == PERF_TYPE_SOFTWARE;
        if (error && error->errnum != ESRCH && (is_bad_cgroup || !event_is_unsupported(error)))
            return error;
        if (failed(error))
            continue;
        vec_push(&counters->opened, counter);
        leader_fd = leader_fd < 0 ? counter.fd : leader_fd;
    }
    return NULL;
}

/*
 * A partial counter's own times do not tell whether it was multiplexed or its thread was elsewhere.
 * So the thread, whose counters begin at `first`, gets a clock for its stay on each CPU.
 */
static struct error *open_stays(struct counters *counters, size_t first, int32_t tid, bool at_exec)
{
    bool is_needed = false;
    for (size_t i = first; i < counters->opened.count; i++) {
        const struct counter *counter = &counters->opened.items[i];
        is_needed |=
            counter->is_partial && event_is_hardware(&counters->events->items[counter->event]);
    }
    if (!is_needed)
        return NULL;
    AUTO(event_deinit) struct event clock = event_dummy("time on a CPU");
    clock.attr.sample_period = 0;
    clock.attr.read_format = READ_TIMES;
    clock.attr.inherit = counters->inherits;
    clock.attr.enable_on_exec = at_exec;
    size_t first_stay = counters->stays.count;
    VEC_EACH (cpu, &counters->target->cpus) {
        struct counter stay = {.tid = tid, .cpu = *cpu, .starts_at_exec = at_exec};
        struct error *error = event_open(&clock, tid, *cpu, -1, &stay.fd);
        if (error && error->errnum != ESRCH)
            return error;
        if (!failed(error))
            vec_push(&counters->stays, stay);
    }
    for (size_t i = first; i < counters->opened.count; i++) {
        struct counter *counter = &counters->opened.items[i];
        counter->first_stay = first_stay;
        if (event_is_hardware(&counters->events->items[counter->event]))
            counter->stays = counters->stays.count - first_stay;
    }
    return NULL;
}

static struct error *open_on_threads(struct counters *counters, const struct idset *threads,
                                     bool at_exec)
{
    const struct event_list *events = counters->events;
    AUTO_FREE enum reach *reaches = must_calloc(events->count + 1, sizeof(*reaches));
    for (size_t first = 0, end; first < events->count; first = end) {
        /* A group stays together, except that no thread's counter can join an uncore one. */
        enum reach widest = REACH_THREAD;
        for (end = first;
             end < events->count && events->items[end].leader == events->items[first].leader;
             end++) {
            if (events->items[end].attr.type != EVENT_TYPE_TIME)
                reaches[end] = reach_of(counters, &events->items[end]);
            widest = reaches[end] == REACH_EACH_CPU ? REACH_EACH_CPU : widest;
        }
        for (size_t i = first; i < end; i++)
            reaches[i] = reaches[i] == REACH_THREAD ? widest : reaches[i];
    }
    VEC_EACH (tid, threads) {
        size_t first = counters->opened.count;
        idset_add(&counters->threads, *tid);
        TRY(open_on(counters, reaches, REACH_THREAD, *tid, -1, at_exec));
        VEC_EACH (cpu, &counters->target->cpus)
            TRY(open_on(counters, reaches, REACH_EACH_CPU, *tid, *cpu, at_exec));
        TRY(open_stays(counters, first, *tid, at_exec));
    }
    VEC_EACH (cpu, &counters->target->cpus)
        TRY(open_on(counters, reaches, REACH_MACHINE, -1, *cpu, false));
    return NULL;
}

/* A thread that is born meanwhile may or may not have inherited them, so we start again. */
static struct error *attach(struct counters *counters)
{
    for (int attempt = 1;; attempt++) {
        AUTO(idset_deinit) struct idset threads = {0};
        threads_of_processes(&counters->target->pids, &threads);
        VEC_EACH (tid, &counters->target->tids)
            idset_add(&threads, *tid);
        TRY(open_on_threads(counters, &threads, false));
        size_t attached = threads.count;
        threads_of_processes(&counters->target->pids, &threads);
        if (threads.count > attached && attempt == ATTACH_ATTEMPTS)
            environment_log(counters->environment, "threads-missed",
                            "up to %zu threads that started meanwhile may not be counted",
                            threads.count - attached);
        if (threads.count == attached || attempt == ATTACH_ATTEMPTS)
            return NULL;
        counters_close(counters);
    }
}

struct error *counters_open(struct counters *counters, int32_t workload_pid, bool at_exec)
{
    if (counters->target->kind == TARGET_TASKS)
        return attach(counters);
    AUTO(idset_deinit) struct idset threads = {0}, processes = {0};
    if (counters->target->kind == TARGET_COMMAND) {
        idset_add(&threads, workload_pid);
    } else if (counters->is_by_thread) {
        TRY(proc_require("--per-thread needs it"));
        idset_add_directory(&processes, "/proc", "");
        threads_of_processes(&processes, &threads);
    }
    return open_on_threads(counters, &threads, at_exec);
}

/* The stays are switched on last and off first, so that they never outlast a counter. */
void counters_switch(struct counters *counters, bool is_on)
{
    VEC_EACH (stay, &counters->stays)
        if (!is_on)
            ioctl(stay->fd, PERF_EVENT_IOC_DISABLE, 0);
    VEC_EACH (counter, &counters->opened)
        if (counter->is_leader && !(is_on && counter->starts_at_exec && !counters->was_off))
            ioctl(counter->fd, is_on ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
    VEC_EACH (stay, &counters->stays)
        if (is_on && (!stay->starts_at_exec || counters->was_off))
            ioctl(stay->fd, PERF_EVENT_IOC_ENABLE, 0);
    counters->was_off |= !is_on;
}

static bool read_counter(struct counter *counter)
{
    struct count now = counter->total; /* a pinned event that lost its counter reads as nothing */
    if (read(counter->fd, &now, sizeof(now)) < 0)
        return false;
    counter->latest =
        (struct count){now.value - counter->total.value, now.enabled_ns - counter->total.enabled_ns,
                       now.running_ns - counter->total.running_ns};
    counter->total = now;
    return true;
}

/* How long a partial counter would have run if it had had the hardware to itself. */
static uint64_t possible_ns(const struct counters *counters, const struct counter *counter)
{
    const struct event *event = &counters->events->items[counter->event];
    uint64_t stayed_ns = 0, running_ns = counter->latest.running_ns;
    for (size_t i = 0; i < counter->stays; i++) {
        const struct counter *stay = &counters->stays.items[counter->first_stay + i];
        if (counter->cpu < 0 ? event_runs_on(event, stay->cpu) : stay->cpu == counter->cpu)
            stayed_ns += stay->latest.running_ns;
    }
    return stayed_ns > running_ns + running_ns / SKEW_DIVISOR ? stayed_ns : running_ns;
}

struct error *counters_read(struct counters *counters)
{
    VEC_EACH (stay, &counters->stays)
        if (!read_counter(stay))
            return error_errno("cannot read the time on CPU %d", stay->cpu);
    VEC_EACH (counter, &counters->opened) {
        if (!read_counter(counter))
            return error_errno("cannot read the count of '%s'",
                               counters->events->items[counter->event].name);
        if (counter->is_partial)
            counter->latest.enabled_ns = possible_ns(counters, counter);
    }
    return NULL;
}

void counters_close(struct counters *counters)
{
    VEC_EACH (counter, &counters->opened)
        close(counter->fd);
    VEC_EACH (stay, &counters->stays)
        close(stay->fd);
    vec_deinit(&counters->opened);
    vec_deinit(&counters->stays);
    idset_deinit(&counters->threads);
    counters->threads = (struct idset){0};
    counters->was_off = false;
}
