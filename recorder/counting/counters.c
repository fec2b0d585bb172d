#include "recorder/counting/counters.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum { ATTACH_ATTEMPTS = 5 };

static struct error *open_on(struct counters *counters, int32_t tid, int32_t cpu, bool at_exec)
{
    int leader_fd = -1;
    for (uint32_t i = 0; i < counters->events->count; i++) {
        struct event *event = &counters->events->items[i];
        leader_fd = event->leader == i ? -1 : leader_fd;
        if (cpu >= 0 && !event_runs_on(event, cpu))
            continue;
        event->attr.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
        event->attr.sample_period = event->attr.freq = 0;
        event->attr.inherit = counters->inherits && tid >= 0;
        event->attr.disabled = leader_fd < 0;
        event->attr.enable_on_exec = leader_fd < 0 && at_exec;
        event->is_in_cgroup = counters->target->cgroup;
        event->cgroup_fd = counters->target->cgroup_fd;
        struct counter counter = {.event = i, .cpu = cpu, .is_leader = leader_fd < 0};
        struct error *error = event_open(event, tid, cpu, leader_fd, &counter.fd);
        if (error && event_list_skip(counters->events, i, error)) {
            error_free(error);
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

static struct error *open_on_threads(struct counters *counters, const struct idset *threads,
                                     bool at_exec)
{
    const struct target *target = counters->target;
    VEC_EACH (tid, threads) {
        if (*tid >= 0 && !target->has_chosen_cpus)
            TRY(open_on(counters, *tid, -1, at_exec));
        else
            VEC_EACH (cpu, &target->cpus)
                TRY(open_on(counters, *tid, *cpu, at_exec));
    }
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
    int32_t tid = counters->target->kind == TARGET_COMMAND ? workload_pid : -1;
    return open_on_threads(counters, &(struct idset){&tid, 1, 1}, at_exec);
}

void counters_switch(const struct counters *counters, bool is_on)
{
    VEC_EACH (counter, &counters->opened)
        if (counter->is_leader)
            ioctl(counter->fd, is_on ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
}

struct error *counters_read(struct counters *counters)
{
    VEC_EACH (counter, &counters->opened) {
        struct count now =
            counter->total; /* a pinned event that lost its counter reads as nothing */
        if (read(counter->fd, &now, sizeof(now)) < 0)
            return error_errno("cannot read the count of '%s'",
                               counters->events->items[counter->event].name);
        counter->latest = (struct count){now.value - counter->total.value,
                                         now.enabled_ns - counter->total.enabled_ns,
                                         now.running_ns - counter->total.running_ns};
        counter->total = now;
    }
    return NULL;
}

void counters_close(struct counters *counters)
{
    VEC_EACH (counter, &counters->opened)
        close(counter->fd);
    vec_deinit(&counters->opened);
}
