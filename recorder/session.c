#include "recorder/session.h"

#include "common/cli/terminal.h"
#include "common/proc.h"
#include "common/units.h"
#include "format/layout.h"
#include "recorder/attributes.h"
#include "recorder/background.h"
#include "recorder/detached.h"
#include "recorder/drain.h"
#include "recorder/events/workload.h"
#include "recorder/flight.h"
#include "recorder/host.h"
#include "recorder/hotplug.h"
#include "recorder/keeper/inventory.h"
#include "recorder/keeper/keeper.h"
#include "recorder/outcome.h"
#include "recorder/snapshot.h"
#include "recorder/writeback.h"

#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/signalfd.h>
#include <time.h>
#include <unistd.h>

/* How long a workload gets to act on a signal before we go on without it. */
#define GRACE_NS NS_PER_SECOND
#define LIVENESS_INTERVAL_NS (50 * NS_PER_MS)
#define NEVER UINT64_MAX

enum wake { WAKE_DEADLINE, WAKE_TARGET_ENDED, WAKE_SIGNAL, WAKE_ALARM };

struct session {
    struct record_options *options;
    struct workload workload;
    int signal_fd;
    struct signalfd_siginfo signal; /* the one behind the last WAKE_SIGNAL */
    struct record_clock clock;
    struct sink *sink;
    struct allowance *allowance;
    struct plan plan;
    struct capture capture;
    struct drain drain;
    struct identifier identifier;
    struct background background;
    struct keeper keeper;
    struct hotplug hotplug;
    struct writeback writeback;
    struct flight flight;
    pollfd_vec watched;
    struct error *failure; /* behind the last WAKE_ALARM, if it was the main thread's */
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
    if (session->options->overwrite)
        sigaddset(&signals, SIGUSR2);
    struct sigaction hangup;
    if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler != SIG_IGN) /* not under nohup */
        sigaddset(&signals, SIGHUP);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    session->signal_fd = signalfd(-1, &signals, SFD_CLOEXEC);
    return session->signal_fd < 0 ? error_errno("cannot create a signalfd") : NULL;
}

/* The main thread's chores during the capture. */
static struct error *tend(struct session *session, bool must_save)
{
    TRY(hotplug_tend(&session->hotplug, &session->drain, false));
    TRY(drain_tend(&session->drain));
    writeback_tend(&session->writeback, &session->capture);
    return must_save ? flight_save(&session->flight, session->summary.start_ns)
                     : flight_tend(&session->flight);
}

/* Returns the signal that came, or 0. */
static uint32_t sleep_for(struct session *session, uint64_t wait_ns, bool is_capturing)
{
    pollfd_vec *watched = &session->watched;
    watched->count = 0;
    vec_push(watched, (struct pollfd){.fd = session->signal_fd, .events = POLLIN});
    vec_push(watched,
             (struct pollfd){.fd = is_capturing ? session->drain.alarm_fd : -1, .events = POLLIN});
    if (is_capturing) {
        vec_push(watched, (struct pollfd){.fd = session->hotplug.socket_fd, .events = POLLIN});
        drain_list_idle(&session->drain, watched);
        wait_ns = min_u64(wait_ns, watched->count > 3 ? session->drain.sideband_interval_ns
                                                      : DRAIN_INTERVAL_NS);
    }
    struct timespec timeout = {(time_t)(wait_ns / NS_PER_SECOND), (long)(wait_ns % NS_PER_SECOND)};
    ppoll(watched->items, watched->count, &timeout, NULL);
    bool has_signal = watched->items[0].revents && !watched->items[1].revents &&
                      read(session->signal_fd, &session->signal, sizeof(session->signal)) > 0;
    return has_signal ? session->signal.ssi_signo : 0;
}

/* While capturing, it also does the chores, and watches the drain threads and the tasks of -p and
 * -t. */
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
        uint32_t number =
            sleep_for(session,
                      min_u64(duration_ns - waited_ns,
                              watches_tasks ? LIVENESS_INTERVAL_NS : 60 * NS_PER_SECOND),
                      is_capturing);
        if (number && number != SIGCHLD && number != SIGUSR2)
            return WAKE_SIGNAL;
        if (is_capturing && (session->watched.items[1].revents ||
                             (session->failure = tend(session, number == SIGUSR2))))
            return WAKE_ALARM;
    }
}

/* Kept back from --max-size until the end. */
static uint64_t summary_bytes(const struct session *session)
{
    return 2 * KIB + session->plan.cpus.count * 288;
}

static struct error *set_allowance(struct session *session)
{
    uint64_t size_bytes = session->options->max_size_bytes, cpus = session->plan.cpus.count;
    if (!size_bytes)
        return NULL;
    void *memory = mmap(NULL, sizeof(struct allowance), PROT_READ | PROT_WRITE,
                        MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        out_of_memory();
    /* Folders count too, and so does the unused end of each file's last block, where that is
     * affordable. */
    uint64_t overhead_bytes = summary_bytes(session) + (cpus + 4) * DISK_BLOCK_BYTES +
                              min_u64(size_bytes / 4, (4 * cpus + 12) * DISK_BLOCK_BYTES);
    session->allowance = session->sink->allowance = memory;
    session->allowance->left_bytes = size_bytes - min_u64(size_bytes, overhead_bytes);
    session->allowance->reserve_bytes = min_u64(size_bytes / 32, cpus * 64 * KIB);
    return size_bytes > overhead_bytes
               ? NULL
               : error_usage("--max-size is too small for the files of %" PRIu64 " CPUs; raise it",
                             cpus);
}

/* Everything that can go wrong before the first sample. Nothing outside DIR.new is touched. */
static struct error *prepare(struct session *session)
{
    struct record_options *options = session->options;
    bool is_stream = !strcmp(options->output, "-");
    if (options->command)
        TRY(workload_prepare(&session->workload, options->command, is_stream));
    TRY(take_signals(session));
    TRY(plan_make(&session->plan, options));
    TRY(is_stream ? stream_sink_create(&session->sink)
                  : directory_sink_create(options->output, &session->sink));
    TRY(set_allowance(session));
    keeper_fork(&session->keeper, options, &session->plan, session->sink);
    TRY(background_start(&session->background, session->sink, options));
    TRY(record_clock_init(&session->clock, options->clock_id));
    hotplug_init(&session->hotplug, &options->target);
    TRY(capture_init(&session->capture, options, &session->plan));
    TRY(capture_open_events(&session->capture, session->workload.pid));
    TRY(capture_create_files(&session->capture, session->sink));
    TRY(host_write_metadata(&session->capture, &session->clock, session->sink));
    if (session->allowance) /* or the samples would take their room */
        background_await_kernel_files(&session->background);
    TRY(identifier_init(&session->identifier, session->sink, &session->clock));
    TRY(drain_start(&session->drain, &session->capture, &session->clock,
                    keeper_interval_ns(options, session->plan.cpus.count)));
    if (options->target.kind != TARGET_COMMAND)
        TRY(capture_enable_sideband(&session->capture));
    TRY(snapshot_write(options, session->workload.pid, &session->identifier,
                       &session->summary.tasks_bytes));
    session->flight = (struct flight){.drain = &session->drain,
                                      .background = &session->background,
                                      .keeper = &session->keeper,
                                      .tasks_bytes = session->summary.tasks_bytes};
    say_limits(&session->capture);
    return NULL;
}

/* It opens everything, so that the plan is what the limits really allow, and enables nothing. */
static struct error *rehearse(struct session *session)
{
    TRY(plan_make(&session->plan, session->options));
    TRY(capture_init(&session->capture, session->options, &session->plan));
    TRY(capture_open_events(&session->capture, getpid()));
    plan_print(&session->plan, session->options);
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
    writeback_stop(&session->writeback);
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

static struct error *write_summary(struct session *session, struct error **failure)
{
    struct summary *summary = &session->summary;
    capture_summarize(&session->capture, summary);
    if (session->options->overwrite)
        *failure =
            error_first(*failure, flight_finish(&session->flight, &session->capture, summary));
    summary->reached_max_size |= summary->unwritten > 0;
    summary->exit_status = session->workload.has_ended ? session->workload.exit_status : -1;
    summary->error = *failure ? must_strdup((*failure)->message) : NULL;
    summary->drain_cpu_ns = session->drain.cpu_ns;
    summary->recorder_cpu_ns = clock_now_ns(CLOCK_PROCESS_CPUTIME_ID) + session->keeper.cpu_ns;
    if (session->allowance)
        session->allowance->left_bytes += summary_bytes(session);
    return inventory_write_summary(session->sink, summary);
}

/* From here on the workload runs, and we outlive it whatever happens to the capture. */
static struct error *run_started(struct session *session, int *exit_status)
{
    struct workload *workload = &session->workload;
    enum wake wake = WAKE_ALARM;
    struct error *error = capture(session, &wake);
    if (!error && wake != WAKE_ALARM &&
        (session->failure = hotplug_tend(&session->hotplug, &session->drain, true)))
        session->summary.reached_max_size = session->failure->errnum == OVER_ALLOWANCE;
    if (session->failure && session->failure->errnum == OVER_ALLOWANCE)
        error_free(session->failure);
    else
        error = error_first(error, session->failure);
    error = error_first(error, stop_capture(session));
    session->summary.reached_max_size |= wake == WAKE_ALARM && !error;
    if (workload->pid && (wake == WAKE_SIGNAL || wake == WAKE_DEADLINE))
        end_workload(session, wake);
    /* Last, as a JIT may write its map as it exits. */
    session->summary.keeper_was_stopped = !keeper_stop(&session->keeper);
    struct error *summary_error = write_summary(session, &error);
    error = error_first(error, summary_error);
    if (error) {
        error_report(error_context(error, "the capture ended early"));
        *exit_status = EXIT_OWN_FAILURE;
    } else {
        say_outcome(&session->capture, &session->summary);
    }
    if (!error)
        say_detached(&session->capture, &session->summary);
    if (workload->pid && !workload->has_ended) {
        if (error || !session->options->quiet)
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
    hotplug_deinit(&session->hotplug);
    flight_deinit(&session->flight);
    capture_deinit(&session->capture);
    plan_deinit(&session->plan);
    vec_deinit(&session->watched);
    if (session->allowance)
        munmap(session->allowance, sizeof(*session->allowance));
    if (session->sink)
        session->sink->operations->destroy(session->sink);
    summary_deinit(&session->summary);
    close_pointee(&session->signal_fd);
}

struct error *session_run(struct record_options *options, int *exit_status)
{
    AUTO(session_deinit)
    struct session session = {.options = options, .signal_fd = -1, .hotplug.socket_fd = -1};
    /* A command's own records tell all about it, until a flight recorder drops the old ones. */
    if (options->target.kind == TARGET_CPUS || options->overwrite)
        TRY(proc_require("the names of running programs come from there"));
    if (options->dry_run)
        return rehearse(&session);
    TRY(prepare(&session));
    if (options->command)
        background_give_head_start(&session.background);
    if (!options->delay_ns)
        TRY(start_sampling(&session));
    struct error *error = options->command ? workload_start(&session.workload) : NULL;
    if (error) {
        *exit_status = session.workload.exit_status;
        return error;
    }
    return run_started(&session, exit_status);
}
