#include "recorder/session.h"

#include "common/events/workload.h"
#include "common/units.h"
#include "format/layout.h"
#include "recorder/attributes.h"
#include "recorder/background.h"
#include "recorder/drain.h"
#include "recorder/host.h"
#include "recorder/keeper/keeper.h"
#include "recorder/snapshot.h"

#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <time.h>
#include <unistd.h>

/* How long a workload gets to act on a signal before we go on without it. */
#define GRACE_NS NS_PER_SECOND
#define LIVENESS_INTERVAL_NS (50 * NS_PER_MS)
#define NEVER UINT64_MAX

enum wake { WAKE_DEADLINE, WAKE_TARGET_ENDED, WAKE_SIGNAL, WAKE_FAILURE };

struct session {
    struct record_options *options;
    struct workload workload;
    int signal_fd;
    struct signalfd_siginfo signal; /* the one behind the last WAKE_SIGNAL */
    struct record_clock clock;
    struct sink *sink;
    struct capture capture;
    struct drain drain;
    struct identifier identifier;
    struct background background;
    struct keeper keeper;
    struct summary summary;
};

/* Threads started later inherit the mask, so signals arrive only through the descriptor. */
static struct error *take_signals(struct session *session)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGCHLD);
    struct sigaction hangup;
    if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler != SIG_IGN) /* not under nohup */
        sigaddset(&signals, SIGHUP);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    session->signal_fd = signalfd(-1, &signals, SFD_CLOEXEC);
    return session->signal_fd < 0 ? error_errno("cannot create a signalfd") : NULL;
}

/* While capturing, it also watches the drain threads and the tasks of -p and -t. */
static enum wake wait_for(struct session *session, uint64_t duration_ns, bool is_capturing)
{
    const struct target *target = &session->options->target;
    bool watches_tasks = is_capturing && target->kind == TARGET_TASKS && !session->workload.pid;
    uint64_t start_ns = clock_now_ns(CLOCK_MONOTONIC);
    for (;;) {
        if (workload_reap(&session->workload, false) || (watches_tasks && !target_is_alive(target)))
            return WAKE_TARGET_ENDED;
        uint64_t waited_ns = clock_now_ns(CLOCK_MONOTONIC) - start_ns;
        if (waited_ns >= duration_ns)
            return WAKE_DEADLINE;
        uint64_t wait_ns = min_u64(duration_ns - waited_ns,
                                   watches_tasks ? LIVENESS_INTERVAL_NS : 60 * NS_PER_SECOND);
        struct timespec timeout = {(time_t)(wait_ns / NS_PER_SECOND),
                                   (long)(wait_ns % NS_PER_SECOND)};
        struct pollfd watched[] = {
            {.fd = session->signal_fd, .events = POLLIN},
            {.fd = is_capturing ? session->drain.failure_fd : -1, .events = POLLIN}};
        ppoll(watched, ARRAY_SIZE(watched), &timeout, NULL);
        if (watched[1].revents)
            return WAKE_FAILURE;
        if (watched[0].revents &&
            read(session->signal_fd, &session->signal, sizeof(session->signal)) > 0 &&
            session->signal.ssi_signo != SIGCHLD)
            return WAKE_SIGNAL;
    }
}

static void say_limits(const struct session *session)
{
    const struct capture *capture = &session->capture;
    AUTO(buf_deinit) struct buf line = {0};
    if (capture_concessions(capture) & CONCEDED_KERNEL)
        buf_add_string(&line,
                       "unprivileged, so recording user space only (root can add the kernel)");
    if (capture->rings_were_shrunk)
        buf_printf(
            &line,
            "%sthe rings are cut to %s + %s per CPU to fit the locked-memory limit (ulimit -l)",
            line.size ? "; " : "", format_size(capture->sample_ring_bytes).text,
            format_size(capture->sideband_ring_bytes).text);
    if (line.size && !session->options->quiet)
        notice("%s", buf_string(&line));
}

static struct error *write_snapshot(struct session *session)
{
    const struct target *target = &session->options->target;
    int32_t pid = session->workload.pid;
    const struct idset workload = {.items = &pid, .count = 1};
    const struct idset *processes = target->kind == TARGET_COMMAND ? &workload
                                    : target->kind == TARGET_TASKS ? &target->processes
                                                                   : NULL;
    AUTO(sink_close) struct sink_file file = {0};
    TRY(sink_open(session->sink, &file, FILE_TASKS));
    TRY(snapshot_write(processes, session->options->data_addresses, &session->identifier, &file));
    session->summary.tasks_bytes = file.size_bytes;
    return NULL;
}

/* Everything that can go wrong before the first sample. Nothing outside DIR.new is touched. */
static struct error *prepare(struct session *session)
{
    struct record_options *options = session->options;
    bool is_stream = !strcmp(options->output, "-");
    if (options->command)
        TRY(workload_prepare(&session->workload, options->command, is_stream));
    TRY(take_signals(session));
    TRY(is_stream ? stream_sink_create(&session->sink)
                  : directory_sink_create(options->output, &session->sink));
    keeper_fork(&session->keeper, options, session->sink->dir_fd);
    TRY(background_start(&session->background, session->sink,
                         event_list_samples_kernel(&options->events)));
    TRY(record_clock_init(&session->clock, options->clock_id));
    TRY(capture_open(&session->capture, options, session->workload.pid, session->sink));
    TRY(host_write_metadata(&session->capture, &session->clock, session->sink));
    TRY(identifier_init(&session->identifier, session->sink, &session->clock));
    TRY(drain_start(&session->drain, &session->capture, &session->clock,
                    keeper_interval_ns(options)));
    if (options->target.kind != TARGET_COMMAND)
        TRY(capture_enable_sideband(&session->capture));
    TRY(write_snapshot(session));
    say_limits(session);
    return NULL;
}

static struct error *start_sampling(struct session *session)
{
    session->summary.start_ns = record_clock_now(&session->clock);
    return starts_at_exec(session->options) ? NULL : capture_enable_samples(&session->capture);
}

static struct error *capture(struct session *session, enum wake *wake)
{
    const struct record_options *options = session->options;
    TRY(session->sink->operations->commit(session->sink));
    keeper_begin(&session->keeper);
    background_follow(&session->background, &session->capture, &session->identifier);
    if (options->delay_ns) {
        *wake = wait_for(session, options->delay_ns, true);
        if (*wake != WAKE_DEADLINE)
            return NULL;
        TRY(start_sampling(session));
    }
    *wake = wait_for(session, options->duration_ns ? options->duration_ns : NEVER, true);
    return NULL;
}

static struct error *stop_capture(struct session *session)
{
    capture_disable(&session->capture);
    session->summary.end_ns = record_clock_now(&session->clock);
    if (!session->summary.start_ns)
        session->summary.start_ns = session->summary.end_ns;
    struct error *error = drain_stop(&session->drain);
    return error_first(error, background_stop(&session->background));
}

/* Passes our signal on, unless the terminal sent it to the workload too; then insists once. */
static void end_workload(struct session *session, enum wake wake)
{
    if (wake == WAKE_SIGNAL && session->signal.ssi_signo != SIGTERM) {
        if (session->signal.ssi_code != SI_KERNEL)
            workload_signal(&session->workload, (int)session->signal.ssi_signo);
        wait_for(session, GRACE_NS, false);
    }
    workload_signal(&session->workload, SIGTERM);
    wait_for(session, GRACE_NS, false);
}

static struct error *write_summary(struct session *session, const struct error *failure)
{
    struct summary *summary = &session->summary;
    capture_summarize(&session->capture, summary);
    summary->exit_status = session->workload.has_ended ? session->workload.exit_status : -1;
    summary->error = failure ? must_strdup(failure->message) : NULL;
    AUTO(buf_deinit) struct buf text = {0};
    summary_format(summary, &text);
    return sink_put(session->sink, FILE_SUMMARY, &text);
}

static void say_outcome(const struct session *session)
{
    struct cpu_summary total = {0};
    VEC_EACH (cpu, &session->summary.cpus) {
        total.raw_bytes += cpu->raw_bytes + cpu->sideband_bytes;
        total.lost += cpu->lost;
        total.lost_sideband += cpu->lost_sideband;
    }
    AUTO(buf_deinit) struct buf loss = {0};
    if (total.lost)
        buf_printf(&loss, "; lost %" PRIu64 " samples (raise -m, or sample less often)",
                   total.lost);
    if (total.lost_sideband)
        buf_printf(&loss, "; lost %" PRIu64 " sideband records", total.lost_sideband);
    if (!session->options->quiet && (session->summary.keeper_was_stopped ||
                                     faccessat(session->sink->dir_fd, FILE_MISSED, F_OK, 0) == 0))
        buf_add_string(&loss, "; some mapped files were not kept ('dotperf info' lists them)");
    if (loss.size || !session->options->quiet)
        notice("wrote %s to %s%s", format_size(total.raw_bytes + session->summary.tasks_bytes).text,
               session->sink->name, buf_string(&loss));
}

/* From here on the workload runs, and we outlive it whatever happens to the capture. */
static struct error *run_started(struct session *session, int *exit_status)
{
    struct workload *workload = &session->workload;
    enum wake wake = WAKE_FAILURE;
    struct error *error = capture(session, &wake);
    error = error_first(error, stop_capture(session));
    if (workload->pid && (wake == WAKE_SIGNAL || wake == WAKE_DEADLINE))
        end_workload(session, wake);
    /* Last, as a JIT may write its map as it exits. */
    session->summary.keeper_was_stopped = !keeper_stop(&session->keeper);
    error = error_first(error, write_summary(session, error));
    if (error)
        *exit_status = error_report(error_context(error, "the capture ended early"));
    else
        say_outcome(session);
    if (workload->pid && !workload->has_ended) {
        notice("waiting for %s (process %d) to end", workload->program, workload->pid);
        if (wait_for(session, NEVER, false) == WAKE_SIGNAL)
            end_workload(session, WAKE_SIGNAL);
    }
    if (!error && wake != WAKE_DEADLINE && workload->has_ended)
        *exit_status = workload->exit_status;
    return NULL;
}

static void session_deinit(struct session *session)
{
    error_free(drain_stop(&session->drain));
    error_free(background_stop(&session->background));
    keeper_stop(&session->keeper);
    workload_deinit(&session->workload);
    identifier_deinit(&session->identifier);
    capture_deinit(&session->capture);
    if (session->sink)
        session->sink->operations->destroy(session->sink);
    summary_deinit(&session->summary);
    close_pointee(&session->signal_fd);
}

struct error *session_run(struct record_options *options, int *exit_status)
{
    AUTO(session_deinit) struct session session = {.options = options, .signal_fd = -1};
    TRY(prepare(&session));
    if (!options->delay_ns)
        TRY(start_sampling(&session));
    struct error *error = options->command ? workload_start(&session.workload) : NULL;
    if (error) {
        *exit_status = session.workload.exit_status;
        return error;
    }
    return run_started(&session, exit_status);
}
