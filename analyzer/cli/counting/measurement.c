#include "analyzer/cli/counting/measurement.h"

#include <poll.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <time.h>
#include <unistd.h>

#include "recorder/cli/workload.h"

#define LIVENESS_INTERVAL_NS (50 * NS_PER_MS)

/* What is changed only after the fork, and put back before the next, so that no workload inherits
 * it. */
struct surroundings {
    sigset_t signals, old_signals;
    struct rlimit old_files;
    int signal_fd;
};

static void surroundings_enter(struct surroundings *surroundings)
{
    sigemptyset(&surroundings->signals);
    sigaddset(&surroundings->signals, SIGINT);
    sigaddset(&surroundings->signals, SIGTERM);
    sigaddset(&surroundings->signals, SIGCHLD);
    sigprocmask(SIG_BLOCK, &surroundings->signals, &surroundings->old_signals);
    getrlimit(RLIMIT_NOFILE, &surroundings->old_files);
    setrlimit(RLIMIT_NOFILE,
              &(struct rlimit){surroundings->old_files.rlim_max, surroundings->old_files.rlim_max});
    surroundings->signal_fd = signalfd(-1, &surroundings->signals, SFD_CLOEXEC);
}

static void surroundings_leave(struct surroundings *surroundings)
{
    close_pointee(&surroundings->signal_fd);
    setrlimit(RLIMIT_NOFILE, &surroundings->old_files);
    sigprocmask(SIG_SETMASK, &surroundings->old_signals, NULL);
}

/* Returns the signal that came, or -1. */
static int sleep_for(struct measurement *measurement, const struct surroundings *surroundings,
                     uint64_t wait_ns, siginfo_t *signal)
{
    struct exec_watch *execs = &measurement->execs;
    struct pollfd watched[2 + MAX_WATCH_EVENTS] = {
        {.fd = surroundings->signal_fd, .events = POLLIN},
        {.fd = measurement->control.command_fd, .events = POLLIN}};
    for (size_t i = 0; i < execs->rings.count; i++)
        watched[2 + i] = (struct pollfd){.fd = execs->rings.items[i].fd, .events = POLLIN};
    ppoll(watched, 2 + execs->rings.count,
          &(struct timespec){(time_t)(wait_ns / NS_PER_SECOND), (long)(wait_ns % NS_PER_SECOND)},
          NULL);
    exec_watch_read(execs);
    return sigtimedwait(&surroundings->signals, signal, &(struct timespec){0});
}

/* Only the time in which the counters are on has elapsed, so that rates are of that time. */
static void note_time(struct measurement *measurement, bool goes_on)
{
    uint64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);
    if (measurement->on_since_ns)
        measurement->counted_ns += now_ns - measurement->on_since_ns;
    measurement->on_since_ns = goes_on ? now_ns : 0;
}

static void switch_counting(struct measurement *measurement, bool is_on)
{
    if (!is_on)
        note_time(measurement, false);
    counters_switch(measurement->counters, is_on);
    if (is_on)
        note_time(measurement, true);
}

static enum order obey(struct measurement *measurement)
{
    enum order order = control_next(&measurement->control);
    if (order == ORDER_SNAPSHOT)
        environment_log(measurement->counters->environment, "control-ignored",
                        "--control: 'snapshot' is ignored; -I prints counts meanwhile");
    else if (order != ORDER_NONE)
        switch_counting(measurement, order == ORDER_ENABLE);
    control_acknowledge(&measurement->control);
    return order;
}

/* Returns false if the counting is over before `until_ns`. */
static bool wait_until(struct measurement *measurement, struct workload *workload,
                       const struct surroundings *surroundings, uint64_t until_ns)
{
    const struct target *target = measurement->counters->target;
    bool watches_tasks = target->kind == TARGET_TASKS && !workload->pid;
    for (uint64_t now_ns;
         !workload_reap(workload, false) && (!watches_tasks || target_is_alive(target));) {
        now_ns = clock_now_ns(CLOCK_MONOTONIC);
        if (obey(measurement) == ORDER_STOP)
            break;
        if (now_ns >= until_ns)
            return true;
        uint64_t wake_ns =
                     max_u64(now_ns, min_u64(until_ns, control_due_ns(&measurement->control))),
                 wait_ns = min_u64(wake_ns - now_ns,
                                   watches_tasks ? LIVENESS_INTERVAL_NS : 60 * NS_PER_SECOND);
        siginfo_t signal;
        int number = sleep_for(measurement, surroundings, wait_ns, &signal);
        if (number != SIGINT && number != SIGTERM)
            continue;
        /* The terminal has told the workload too. We wait for it to end, until a second signal. */
        if (signal.si_code != SI_KERNEL)
            workload_signal(workload, number);
        if (!workload->pid || measurement->was_interrupted)
            break;
        measurement->was_interrupted = true;
    }
    measurement->was_interrupted |= !workload->has_ended;
    return false;
}

static struct error *count(struct measurement *measurement, struct workload *workload,
                           const struct surroundings *surroundings)
{
    const struct control_options *when = measurement->control.options;
    bool at_exec = measurement->counters->target->kind == TARGET_COMMAND && !when->starts_disabled,
         goes_on = true;
    TRY(counters_open(measurement->counters, workload->pid, at_exec));
    if (measurement->counters->events->skipped.count)
        results_clear(measurement->results);
    results_add_threads(measurement->results, &measurement->counters->threads);
    event_list_tell_skipped(measurement->counters->events, measurement->counters->environment);
    exec_watch_open(&measurement->execs, measurement->counters, workload->pid);
    measurement->on_since_ns = measurement->counted_ns = 0;
    if (!when->starts_disabled)
        switch_counting(measurement, true);
    control_begin(&measurement->control);
    uint64_t start_ns = measurement->control.start_ns;
    if (workload->pid)
        TRY(workload_start(workload));
    if (when->turns_ns.count) {
        goes_on =
            wait_until(measurement, workload, surroundings, start_ns + control_delay_ns(when));
        start_ns = clock_now_ns(CLOCK_MONOTONIC);
    }
    uint64_t end_ns = measurement->duration_ns ? start_ns + measurement->duration_ns : UINT64_MAX;
    for (uint64_t tick = 1;; tick++) {
        uint64_t until_ns = measurement->interval_ns
                                ? min_u64(end_ns, start_ns + tick * measurement->interval_ns)
                                : end_ns;
        goes_on = goes_on && wait_until(measurement, workload, surroundings, until_ns) &&
                  until_ns < end_ns && tick != measurement->interval_count;
        uint64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);
        if (goes_on)
            note_time(measurement, measurement->on_since_ns);
        else
            switch_counting(measurement, false);
        TRY(counters_read(measurement->counters));
        results_add(measurement->results, measurement->counters, measurement->counted_ns);
        measurement->counted_ns = 0;
        if (measurement->interval_ns) {
            TRY(measurement->on_interval(measurement->context, now_ns - start_ns));
            results_clear(measurement->results);
        }
        if (!goes_on)
            return NULL;
    }
}

static double nanoseconds_between(struct timeval before, struct timeval after)
{
    return (double)(after.tv_sec - before.tv_sec) * 1e9 +
           (double)(after.tv_usec - before.tv_usec) * 1e3;
}

static struct error *measure(struct measurement *measurement)
{
    AUTO(workload_deinit) struct workload workload = {0};
    struct rusage before, after;
    getrusage(RUSAGE_CHILDREN, &before);
    if (measurement->command)
        TRY(workload_prepare(&workload, measurement->command, false));
    AUTO(surroundings_leave) struct surroundings surroundings;
    surroundings_enter(&surroundings);
    if (surroundings.signal_fd < 0)
        return error_errno("cannot create a signalfd");
    struct error *error = count(measurement, &workload, &surroundings);
    if (!error && !measurement->has_warned)
        measurement->has_warned =
            exec_watch_tell(&measurement->execs, measurement->counters->environment);
    exec_watch_close(&measurement->execs);
    counters_close(measurement->counters);
    measurement->exit_status = workload.has_ended ? workload.exit_status : 0;
    if (error && workload.has_ended && workload.exit_status >= 126)
        error->exit_status = workload.exit_status;
    getrusage(RUSAGE_CHILDREN, &after);
    double user_ns = nanoseconds_between(before.ru_utime, after.ru_utime),
           system_ns = nanoseconds_between(before.ru_stime, after.ru_stime);
    enum target_kind kind = measurement->counters->target->kind;
    if (workload.has_ended && kind == TARGET_COMMAND) {
        series_add(&measurement->results->user_ns, user_ns);
        series_add(&measurement->results->system_ns, system_ns);
    }
    if (!error && workload.has_ended && kind != TARGET_TASKS && !measurement->interval_ns) {
        results_add_time(measurement->results, TIME_USER, user_ns);
        results_add_time(measurement->results, TIME_SYSTEM, system_ns);
    }
    if (workload.pid && !workload.has_ended && !workload.is_held) {
        if (!error)
            workload_signal(&workload, SIGTERM);
        wait_until(measurement, &workload, &surroundings,
                   error ? UINT64_MAX : clock_now_ns(CLOCK_MONOTONIC) + NS_PER_SECOND);
    }
    return error;
}

static struct error *run_hook(struct measurement *measurement, const char *option,
                              const char *script)
{
    if (!script)
        return NULL;
    char *const argv[] = {(char *)"/bin/sh", (char *)"-c", (char *)script, NULL};
    AUTO(workload_deinit) struct workload shell = {0};
    TRY(workload_prepare(&shell, argv, false));
    TRY(workload_start(&shell));
    workload_reap(&shell, true);
    measurement->hook_failed = shell.exit_status != 0;
    return shell.exit_status ? error_advise(error_new("the command of %s ended with status %d",
                                                      option, shell.exit_status),
                                            "mend it, or add '|| true' if that does not matter")
                             : NULL;
}

struct error *measurement_take(struct measurement *measurement)
{
    TRY(run_hook(measurement, "--pre", measurement->pre));
    if (measurement->syncs)
        sync();
    TRY(measure(measurement));
    return run_hook(measurement, "--post", measurement->post);
}
