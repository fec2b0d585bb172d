#include "analyzer/counting/run.h"

#include <signal.h>
#include <sys/resource.h>
#include <time.h>

#include "recorder/events/workload.h"

#define LIVENESS_INTERVAL_NS (50 * NS_PER_MS)

/* What is changed only after the fork, and put back before the next, so that no workload inherits
 * it. */
struct surroundings {
    sigset_t signals, old_signals;
    struct rlimit old_files;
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
}

static void surroundings_leave(struct surroundings *surroundings)
{
    setrlimit(RLIMIT_NOFILE, &surroundings->old_files);
    sigprocmask(SIG_SETMASK, &surroundings->old_signals, NULL);
}

/* Returns false if the counting is over before `until_ns`. */
static bool wait_until(struct counting_run *run, struct workload *workload, const sigset_t *signals,
                       uint64_t until_ns)
{
    const struct target *target = run->counters->target;
    bool watches_tasks = target->kind == TARGET_TASKS && !workload->pid;
    for (uint64_t now_ns;
         !workload_reap(workload, false) && (!watches_tasks || target_is_alive(target));) {
        if ((now_ns = clock_now_ns(CLOCK_MONOTONIC)) >= until_ns)
            return true;
        uint64_t wait_ns =
            min_u64(until_ns - now_ns, watches_tasks ? LIVENESS_INTERVAL_NS : 60 * NS_PER_SECOND);
        siginfo_t signal;
        int number = sigtimedwait(
            signals, &signal,
            &(struct timespec){(time_t)(wait_ns / NS_PER_SECOND), (long)(wait_ns % NS_PER_SECOND)});
        if (number != SIGINT && number != SIGTERM)
            continue;
        /* The terminal has told the workload too. We wait for it to end, until a second signal. */
        if (signal.si_code != SI_KERNEL)
            workload_signal(workload, number);
        if (!workload->pid || run->was_interrupted)
            break;
        run->was_interrupted = true;
    }
    run->was_interrupted |= !workload->has_ended;
    return false;
}

static struct error *count(struct counting_run *run, struct workload *workload,
                           const sigset_t *signals)
{
    bool at_exec = run->counters->target->kind == TARGET_COMMAND && !run->delay_ns, goes_on = true;
    TRY(counters_open(run->counters, workload->pid, at_exec));
    if (run->counters->events->skipped.count)
        results_clear(run->results);
    event_list_tell_skipped(run->counters->events);
    if (!at_exec && !run->delay_ns)
        counters_switch(run->counters, true);
    uint64_t start_ns = clock_now_ns(CLOCK_MONOTONIC);
    if (workload->pid)
        TRY(workload_start(workload));
    if (run->delay_ns) {
        goes_on = wait_until(run, workload, signals, start_ns + run->delay_ns);
        counters_switch(run->counters, true);
        start_ns = clock_now_ns(CLOCK_MONOTONIC);
    }
    uint64_t end_ns = run->duration_ns ? start_ns + run->duration_ns : UINT64_MAX;
    for (uint64_t last_ns = start_ns, tick = 1;; tick++) {
        uint64_t until_ns =
            run->interval_ns ? min_u64(end_ns, start_ns + tick * run->interval_ns) : end_ns;
        goes_on = goes_on && wait_until(run, workload, signals, until_ns) && until_ns < end_ns &&
                  tick != run->interval_count;
        uint64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);
        if (!goes_on)
            counters_switch(run->counters, false);
        TRY(counters_read(run->counters));
        results_add(run->results, run->counters, now_ns - last_ns);
        if (run->interval_ns) {
            TRY(run->on_interval(run->context, now_ns - start_ns));
            results_clear(run->results);
        }
        if (!goes_on)
            return NULL;
        last_ns = now_ns;
    }
}

static double nanoseconds_between(struct timeval before, struct timeval after)
{
    return (double)(after.tv_sec - before.tv_sec) * 1e9 +
           (double)(after.tv_usec - before.tv_usec) * 1e3;
}

struct error *counting_run(struct counting_run *run)
{
    AUTO(workload_deinit) struct workload workload = {0};
    struct rusage before, after;
    getrusage(RUSAGE_CHILDREN, &before);
    if (run->command)
        TRY(workload_prepare(&workload, run->command, false));
    AUTO(surroundings_leave) struct surroundings surroundings;
    surroundings_enter(&surroundings);
    struct error *error = count(run, &workload, &surroundings.signals);
    counters_close(run->counters);
    run->exit_status = workload.has_ended ? workload.exit_status : 0;
    if (error && workload.has_ended && workload.exit_status >= 126)
        error->exit_status = workload.exit_status;
    getrusage(RUSAGE_CHILDREN, &after);
    if (workload.has_ended && run->counters->target->kind == TARGET_COMMAND) {
        series_add(&run->results->user_ns, nanoseconds_between(before.ru_utime, after.ru_utime));
        series_add(&run->results->system_ns, nanoseconds_between(before.ru_stime, after.ru_stime));
    }
    if (workload.pid && !workload.has_ended && !workload.is_held) {
        if (!error)
            workload_signal(&workload, SIGTERM);
        wait_until(run, &workload, &surroundings.signals,
                   error ? UINT64_MAX : clock_now_ns(CLOCK_MONOTONIC) + NS_PER_SECOND);
    }
    return error;
}
