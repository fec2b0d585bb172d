#include "recorder/cli/command.h"

#include "common/cli/terminal.h"
#include "recorder/cli/closer.h"
#include "recorder/cli/hook.h"
#include "recorder/cli/jvms.h"
#include "recorder/cli/keeper_process.h"
#include "recorder/cli/outcome.h"
#include "recorder/cli/runtimes.h"
#include "recorder/cli/workload.h"
#include "recorder/detached.h"
#include "recorder/events/processes.h"
#include "recorder/processor.h"
#include "recorder/recorder.h"

#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <time.h>
#include <unistd.h>

/* How long a workload gets to act on a signal before we go on without it. */
#define GRACE_NS NS_PER_SECOND
/* How long --on-rotate gets for the segments that are left at the end. */
#define SHIPPING_NS (30 * NS_PER_SECOND)

struct record_command {
    struct recorder recorder;
    struct workload workload;
    struct jvms jvms;
    struct hook hook;
    int signal_fd;
    struct signalfd_siginfo signal; /* the last that came */
};

/* Threads started later inherit the mask, so signals arrive only through the descriptor. */
static struct error *take_signals(struct record_command *command)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGCHLD);
    if (command->recorder.options->overwrite || command->recorder.options->rotation.is_wanted)
        sigaddset(&signals, SIGUSR2);
    struct sigaction hangup;
    if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler != SIG_IGN) /* not under nohup */
        sigaddset(&signals, SIGHUP);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    command->signal_fd = signalfd(-1, &signals, SFD_CLOEXEC);
    return command->signal_fd < 0 ? error_errno("cannot create a signalfd") : NULL;
}

static void raise_file_limit(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
}

/* The drain threads inherit it. The workload was forked before, and the keeper gives it up. */
static struct error *become_realtime(uint64_t priority)
{
    if (priority > (uint64_t)sched_get_priority_max(SCHED_FIFO))
        return error_usage("-r: a priority is from 1 to %d", sched_get_priority_max(SCHED_FIFO));
    errno = pthread_setschedparam(pthread_self(), SCHED_FIFO,
                                  &(struct sched_param){.sched_priority = (int)priority});
    return errno ? error_advise(error_errno("cannot take a real-time priority"),
                                "run as root, raise 'ulimit -r', or leave out -r")
                 : NULL;
}

/* Reads a signal that is waiting, and returns whether it asks us to stop. */
static bool read_signal(struct record_command *command)
{
    if (read(command->signal_fd, &command->signal, sizeof(command->signal)) < 0)
        command->signal.ssi_signo = SIGCHLD;
    return command->signal.ssi_signo != SIGCHLD && command->signal.ssi_signo != SIGUSR2;
}

/* At the start, as a JVM may end before we do, and again at the end. */
static void ask_jvms(struct record_command *command)
{
    const struct record_options *options = command->recorder.options;
    if (options->runtimes && options->target.kind != TARGET_COMMAND)
        jvms_ask(&command->jvms, &options->target, options->quiet);
}

/* Even a command's JVMs are asked for a segment, as they write their logs only when they exit. */
static void save(struct record_command *command)
{
    const struct record_options *options = command->recorder.options;
    command->jvms.command_pid = command->workload.pid;
    if (options->runtimes && command->recorder.rotation.folder)
        jvms_ask(&command->jvms, &options->target, options->quiet);
    recorder_save(&command->recorder);
}

/* WAKE_CALLER stands for a signal to stop. */
static enum wake capture(struct record_command *command)
{
    recorder_commit(&command->recorder);
    if (command->recorder.options->rotation.command && !command->recorder.failure)
        command->hook.retention = &command->recorder.rotation.retention;
    while (!workload_reap(&command->workload, false)) {
        enum wake wake = recorder_capture(&command->recorder, command->signal_fd);
        if (wake != WAKE_TICK && (wake != WAKE_CALLER || read_signal(command)))
            return wake;
        if (wake == WAKE_TICK ? recorder_should_save(&command->recorder)
                              : command->signal.ssi_signo == SIGUSR2)
            save(command);
        hook_tend(&command->hook);
    }
    return WAKE_TARGET_ENDED;
}

/* Waits for the workload until a time at most. Returns whether a signal to stop came first. */
static bool await_workload(struct record_command *command, uint64_t until_ns)
{
    for (uint64_t now_ns; !workload_reap(&command->workload, false) &&
                          (now_ns = clock_now_ns(CLOCK_MONOTONIC)) < until_ns;) {
        int wait_ms = (int)(min_u64(until_ns - now_ns, 60 * NS_PER_SECOND) / NS_PER_MS) + 1;
        if (poll(&(struct pollfd){.fd = command->signal_fd, .events = POLLIN}, 1, wait_ms) > 0 &&
            read_signal(command))
            return true;
    }
    return false;
}

/* Passes our signal on, unless the terminal sent it to the workload too; then insists once. */
static void end_workload(struct record_command *command, bool has_signal)
{
    if (has_signal && command->signal.ssi_signo != SIGTERM) {
        if (command->signal.ssi_code != SI_KERNEL)
            workload_signal(&command->workload, (int)command->signal.ssi_signo);
        await_workload(command, clock_now_ns(CLOCK_MONOTONIC) + GRACE_NS);
    }
    workload_signal(&command->workload, SIGTERM);
    await_workload(command, clock_now_ns(CLOCK_MONOTONIC) + GRACE_NS);
}

/* What is not shipped in time, or before a signal to stop, is left to the next start. */
static void ship_the_rest(struct record_command *command)
{
    uint64_t until_ns = clock_now_ns(CLOCK_MONOTONIC) + SHIPPING_NS;
    hook_begin_last_round(&command->hook);
    while (hook_tend(&command->hook) && clock_now_ns(CLOCK_MONOTONIC) < until_ns)
        if (poll(&(struct pollfd){.fd = command->signal_fd, .events = POLLIN}, 1, 1000) > 0 &&
            read_signal(command))
            break;
    hook_deinit(&command->hook);
}

/* From here on the workload runs, and we outlive it whatever happens to the capture. */
static int see_through(struct record_command *command)
{
    struct recorder *recorder = &command->recorder;
    struct workload *workload = &command->workload;
    enum wake wake = capture(command);
    bool must_end = workload->pid && (wake == WAKE_CALLER || wake == WAKE_DEADLINE);
    recorder_stop(recorder, must_end || recorder->options->runtimes);
    if (must_end)
        end_workload(command, wake == WAKE_CALLER);
    ask_jvms(command);
    struct error *error =
        recorder_finish(recorder, workload->has_ended ? workload->exit_status : -1);
    bool has_failed = error;
    if (error)
        error_report(error);
    ship_the_rest(command);
    if (!has_failed && recorder->rotation.folder) {
        say_rotation_outcome(&recorder->capture, &recorder->rotation);
    } else if (!has_failed) {
        say_outcome(&recorder->capture, &recorder->summary);
        detached_tell(&recorder->capture, &recorder->summary);
    }
    if (workload->pid && !workload->has_ended) {
        if (has_failed || !recorder->options->quiet)
            notice("waiting for %s (process %d) to end", workload->program, workload->pid);
        if (await_workload(command, UINT64_MAX))
            end_workload(command, true);
    }
    if (has_failed)
        return EXIT_OWN_FAILURE;
    return wake != WAKE_DEADLINE && workload->has_ended ? workload->exit_status : 0;
}

static void record_command_deinit(struct record_command *command)
{
    int closer_fd = closer_start(&command->recorder.capture);
    recorder_deinit(&command->recorder);
    workload_deinit(&command->workload);
    jvms_deinit(&command->jvms);
    close_pointee(&command->signal_fd);
    close_pointee(&closer_fd);
}

struct error *record_as_command(struct record_options *options, int *exit_status)
{
    processor_allow_clock(&options->events);
    AUTO(record_command_deinit) struct record_command command = {.signal_fd = -1};
    struct recorder *recorder = &command.recorder;
    recorder_init(recorder, options, &keeper_as_process);
    /* With -p, -t or -G, a command only says how long to record. */
    if (options->runtimes && options->command && options->target.kind != TARGET_TASKS &&
        !options->target.cgroup)
        runtimes_set_variables(options);
    if (options->command && !options->dry_run)
        TRY(workload_prepare(&command.workload, options->command, !strcmp(options->output, "-")));
    raise_file_limit();
    if (options->dry_run) {
        TRY(recorder_rehearse(recorder));
        print_plan(stdout, &recorder->plan, options);
        return NULL;
    }
    if (!options->quiet)
        target_warn(&options->target, options->environment);
    if (options->realtime_priority)
        TRY(become_realtime(options->realtime_priority));
    TRY(take_signals(&command));
    TRY(recorder_prepare(recorder, command.workload.pid));
    if (options->verbose)
        print_plan(stderr, &recorder->plan, options);
    say_limits(&recorder->capture);
    ask_jvms(&command);
    TRY(recorder_start(recorder));
    struct error *error = options->command ? workload_start(&command.workload) : NULL;
    *exit_status = error ? command.workload.exit_status : see_through(&command);
    return error;
}
