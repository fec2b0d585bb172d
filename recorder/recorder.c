#include "recorder/recorder.h"

#include "common/proc.h"
#include "format/layout.h"
#include "recorder/attributes.h"
#include "recorder/host.h"
#include "recorder/keeper/inventory.h"
#include "recorder/snapshot.h"
#include "recorder/waits.h"

#include <inttypes.h>
#include <poll.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#define LIVENESS_INTERVAL_NS (50 * NS_PER_MS)
#define NEVER UINT64_MAX

/* The first of the descriptors that are watched. */
enum { WATCHED_CALLER, WATCHED_ALARM, WATCHED_HOTPLUG, WATCHED_CONTROL, WATCHED_RINGS };

void recorder_init(struct recorder *recorder, struct record_options *options,
                   const struct keeper_runner *keeper_runner)
{
    *recorder = (struct recorder){.options = options,
                                  .keeper_runner = keeper_runner,
                                  .save_at_ns = NEVER,
                                  .hotplug.socket_fd = -1};
}

static struct error *make_plan(struct recorder *recorder)
{
    /* A command's own records tell all about it, as long as the old ones are kept. */
    if (recorder->options->target.kind == TARGET_CPUS || recorder->options->overwrite ||
        recorder->options->rotation.is_wanted)
        TRY(proc_require("the names of running programs come from there"));
    return plan_make(&recorder->plan, recorder->options);
}

struct error *recorder_rehearse(struct recorder *recorder)
{
    TRY(make_plan(recorder));
    TRY(capture_init(&recorder->capture, recorder->options, &recorder->plan));
    return capture_open_events(&recorder->capture, getpid());
}

/* Kept back from --max-size until the end. */
static uint64_t summary_bytes(const struct recorder *recorder)
{
    return 2 * KIB + recorder->plan.cpus.count * 288;
}

static struct error *set_allowance(struct recorder *recorder)
{
    uint64_t size_bytes = recorder->options->max_size_bytes, cpus = recorder->plan.cpus.count;
    if (!size_bytes)
        return NULL;
    void *memory = mmap(NULL, sizeof(struct allowance), PROT_READ | PROT_WRITE,
                        MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        out_of_memory();
    /* Folders count too, and so does the unused end of each file's last block, where that is
     * affordable. */
    uint64_t overhead_bytes = summary_bytes(recorder) + (cpus + 4) * DISK_BLOCK_BYTES +
                              min_u64(size_bytes / 4, (4 * cpus + 12) * DISK_BLOCK_BYTES);
    recorder->allowance = recorder->sink->allowance = memory;
    recorder->allowance->left_bytes = size_bytes - min_u64(size_bytes, overhead_bytes);
    recorder->allowance->reserve_bytes = min_u64(size_bytes / 32, cpus * 64 * KIB);
    return size_bytes > overhead_bytes
               ? NULL
               : error_usage("--max-size is too small for the files of %" PRIu64 " CPUs; raise it",
                             cpus);
}

static struct error *take_snapshot(struct recorder *recorder, int32_t workload_pid)
{
    struct unwinding *unwinding = recorder->capture.unwinding;
    AUTO(buf_deinit) struct buf records = {0};
    TRY(snapshot_write(recorder->options, workload_pid, &recorder->identifier,
                       &recorder->summary.tasks_bytes, unwinding ? &records : NULL));
    if (unwinding)
        recorder->options->unwinder->begin(unwinding, &records);
    return NULL;
}

/* What -o names. */
static struct sink *output_of(const struct recorder *recorder)
{
    return recorder->rotation.folder ? recorder->rotation.folder : recorder->sink;
}

struct error *recorder_prepare(struct recorder *recorder, int32_t workload_pid)
{
    struct record_options *options = recorder->options;
    bool is_stream = !strcmp(options->output, "-");
    recorder->workload_pid = workload_pid;
    TRY(control_open(&recorder->control, &options->control, options->environment));
    TRY(make_plan(recorder));
    bool rotates = record_options_rotate(options);
    TRY(is_stream ? stream_sink_create(&recorder->sink)
        : rotates ? rotation_prepare(recorder)
                  : directory_sink_create(options->output, options->environment, &recorder->sink));
    TRY(set_allowance(recorder));
    keeper_start(&recorder->keeper, recorder->keeper_runner, options, &recorder->plan,
                 output_of(recorder));
    TRY(background_start(&recorder->background, recorder->sink, options));
    TRY(record_clock_init(&recorder->clock, options->clock_id));
    hotplug_init(&recorder->hotplug, &options->target);
    TRY(capture_init(&recorder->capture, options, &recorder->plan));
    TRY(capture_open_events(&recorder->capture, workload_pid));
    TRY(capture_create_files(&recorder->capture, recorder->sink));
    TRY(rotates ? rotation_write_first_metadata(recorder)
                : host_write_description(&recorder->capture, &recorder->clock,
                                         &(struct segment_place){0}, &options->target.pids));
    TRY(host_write_tracepoint_formats(&options->events, recorder->sink));
    if (recorder->allowance) /* or the samples would take their room */
        background_await_kernel_files(&recorder->background);
    TRY(identifier_init(&recorder->identifier, recorder->sink, &recorder->clock));
    if (record_options_unwind(options))
        TRY(options->unwinder->create(&recorder->capture, &recorder->clock,
                                      &recorder->capture.unwinding));
    TRY(drain_start(&recorder->drain, &recorder->capture, &recorder->clock,
                    keeper_interval_ns(options, recorder->plan.cpus.count)));
    if (options->target.kind != TARGET_COMMAND)
        TRY(capture_enable_sideband(&recorder->capture));
    TRY(take_snapshot(recorder, workload_pid));
    recorder->flight = (struct flight){.drain = &recorder->drain,
                                       .background = &recorder->background,
                                       .keeper = &recorder->keeper,
                                       .tasks_bytes = recorder->summary.tasks_bytes};
    return NULL;
}

static struct error *start_sampling(struct recorder *recorder)
{
    recorder->summary.start_ns = record_clock_now(&recorder->clock);
    TRY(capture_enable_samples(&recorder->capture));
    return waits_write(&recorder->capture, &recorder->clock, recorder->workload_pid);
}

struct error *recorder_start(struct recorder *recorder)
{
    if (recorder->options->command)
        background_give_head_start(&recorder->background);
    return recorder->options->control.starts_disabled ? NULL : start_sampling(recorder);
}

static void set_deadline(struct recorder *recorder)
{
    const struct record_options *options = recorder->options;
    bool is_delayed = options->control.turns_ns.count && !recorder->capture.has_samples_enabled;
    recorder->due_ns = options->duration_ns && !is_delayed
                           ? clock_now_ns(CLOCK_MONOTONIC) + options->duration_ns
                           : NEVER;
}

static struct error *switch_sampling(struct recorder *recorder, bool is_on)
{
    const struct record_options *options = recorder->options;
    if (is_on == recorder->capture.has_samples_enabled)
        return NULL;
    if (is_on && recorder->paused_ns && records_intervals(options)) {
        environment_log(
            options->environment, "control-ignored",
            "--control: 'enable' is ignored, as a wait or call that spans the gap would "
            "get a wrong length; make a recording for each stretch");
        return NULL;
    }
    if (!is_on) {
        capture_pause(&recorder->capture);
    } else if (recorder->capture.was_paused) {
        TRY(capture_enable_samples(&recorder->capture));
    } else {
        TRY(start_sampling(recorder));
        if (options->control.turns_ns.count)
            set_deadline(recorder);
    }
    recorder->paused_ns = is_on ? 0 : record_clock_now(&recorder->clock);
    if (control_has_channel(&options->control) && !options->quiet)
        environment_log(options->environment, NULL, "events %s", is_on ? "enabled" : "disabled");
    return NULL;
}

static enum order obey(struct recorder *recorder)
{
    enum order order = control_next(&recorder->control);
    if (order == ORDER_ENABLE || order == ORDER_DISABLE)
        recorder->failure = switch_sampling(recorder, order == ORDER_ENABLE);
    else if (order == ORDER_SNAPSHOT && (recorder->options->overwrite || recorder->rotation.folder))
        recorder_save(recorder);
    else if (order == ORDER_SNAPSHOT)
        environment_log(recorder->options->environment, "control-ignored",
                        "--control: 'snapshot' is ignored without --overwrite");
    else if (order == ORDER_STOP)
        capture_pause(&recorder->capture);
    control_acknowledge(&recorder->control);
    return order;
}

void recorder_commit(struct recorder *recorder)
{
    recorder->failure = recorder->rotation.folder
                            ? rotation_commit(recorder)
                            : recorder->sink->operations->commit(recorder->sink);
    if (recorder->failure)
        return;
    keeper_begin(&recorder->keeper, recorder->rotation.current.name);
    background_follow(&recorder->background, &recorder->capture, &recorder->identifier,
                      output_of(recorder));
    control_begin(&recorder->control);
    set_deadline(recorder);
    uint64_t interval_ns = recorder->options->rotation.interval_ns;
    recorder->save_at_ns = interval_ns ? clock_now_ns(CLOCK_MONOTONIC) + interval_ns : NEVER;
}

static struct error *do_chores(struct recorder *recorder)
{
    TRY(hotplug_check(&recorder->hotplug, &recorder->drain, false));
    TRY(drain_start_needed(&recorder->drain));
    writeback_wake_if_due(&recorder->writeback, &recorder->capture);
    return recorder->rotation.folder ? rotation_make_room(recorder)
                                     : flight_rotate_if_due(&recorder->flight);
}

static void sleep_for(struct recorder *recorder, int wake_fd, uint64_t wait_ns)
{
    pollfd_vec *watched = &recorder->watched;
    watched->count = 0;
    vec_push(watched, (struct pollfd){.fd = wake_fd, .events = POLLIN});
    vec_push(watched, (struct pollfd){.fd = recorder->drain.alarm_fd, .events = POLLIN});
    vec_push(watched, (struct pollfd){.fd = recorder->hotplug.socket_fd, .events = POLLIN});
    vec_push(watched, (struct pollfd){.fd = recorder->control.command_fd, .events = POLLIN});
    drain_list_idle(&recorder->drain, watched);
    wait_ns = min_u64(wait_ns, watched->count > WATCHED_RINGS ? recorder->drain.sideband_interval_ns
                                                              : DRAIN_INTERVAL_NS);
    ppoll(watched->items, watched->count, &(struct timespec){.tv_nsec = (long)wait_ns}, NULL);
}

enum wake recorder_capture(struct recorder *recorder, int wake_fd)
{
    const struct target *target = &recorder->options->target;
    bool watches_tasks = target->kind == TARGET_TASKS && !recorder->options->command &&
                         !idset_has(&target->pids, getpid());
    while (!recorder->failure && !recorder->has_alarm) {
        if (watches_tasks && !target_is_alive(target))
            return WAKE_TARGET_ENDED;
        if (obey(recorder) == ORDER_STOP)
            return WAKE_DEADLINE;
        if (recorder->failure)
            break;
        uint64_t now_ns = clock_now_ns(CLOCK_MONOTONIC),
                 until_ns = min_u64(min_u64(recorder->due_ns, recorder->save_at_ns),
                                    control_due_ns(&recorder->control));
        if (now_ns >= recorder->due_ns)
            return WAKE_DEADLINE;
        sleep_for(recorder, wake_fd,
                  min_u64(until_ns - min_u64(until_ns, now_ns),
                          watches_tasks ? LIVENESS_INTERVAL_NS : NEVER));
        if (recorder->watched.items[WATCHED_ALARM].revents)
            recorder->has_alarm = true;
        else if (recorder->watched.items[WATCHED_CALLER].revents)
            return WAKE_CALLER;
        else
            recorder->failure = do_chores(recorder);
        if (recorder->options->rotation.is_wanted && !recorder->failure && !recorder->has_alarm)
            return WAKE_TICK;
    }
    return WAKE_ALARM;
}

bool recorder_should_save(struct recorder *recorder)
{
    uint64_t now_ns = clock_now_ns(CLOCK_MONOTONIC),
             interval_ns = recorder->options->rotation.interval_ns;
    if (now_ns >= recorder->due_ns)
        return false;
    if (now_ns < recorder->save_at_ns)
        return recorder->rotation.folder && rotation_is_full(recorder);
    recorder->save_at_ns = now_ns + interval_ns - (now_ns - recorder->save_at_ns) % interval_ns;
    return true;
}

void recorder_save(struct recorder *recorder)
{
    recorder->failure = do_chores(recorder);
    if (!recorder->failure)
        recorder->failure = recorder->rotation.folder
                                ? rotation_switch(recorder)
                                : flight_save(&recorder->flight, recorder->summary.start_ns);
}

static struct error *stop_capture(struct recorder *recorder, bool awaits_command)
{
    capture_disable(&recorder->capture);
    recorder->summary.end_ns =
        recorder->paused_ns ? recorder->paused_ns : record_clock_now(&recorder->clock);
    if (!recorder->summary.start_ns)
        recorder->summary.start_ns = recorder->summary.end_ns;
    writeback_stop(&recorder->writeback);
    struct error *error = drain_stop(&recorder->drain);
    if (!awaits_command) /* a JIT may write its map as it exits */
        keeper_hurry(&recorder->keeper);
    return error_first(error, background_stop(&recorder->background));
}

void recorder_stop(struct recorder *recorder, bool awaits_command)
{
    struct error *error = recorder->failure;
    if (!error && !recorder->has_alarm)
        error = hotplug_check(&recorder->hotplug, &recorder->drain, true);
    bool is_full = error && error->errnum == OVER_ALLOWANCE;
    if (is_full)
        error_free(error);
    recorder->failure = error_first(is_full ? NULL : error, stop_capture(recorder, awaits_command));
    recorder->summary.reached_max_size = (is_full || recorder->has_alarm) && !recorder->failure;
}

static uint64_t cpu_time_ns(const struct recorder *recorder)
{
    if (recorder->keeper_runner != &keeper_as_thread)
        return clock_now_ns(CLOCK_PROCESS_CPUTIME_ID) + recorder->keeper.cpu_ns;
    return clock_now_ns(CLOCK_THREAD_CPUTIME_ID) + recorder->drain.cpu_ns +
           recorder->background.cpu_ns + recorder->keeper.cpu_ns;
}

struct error *recorder_finish(struct recorder *recorder, int exit_status)
{
    struct summary *summary = &recorder->summary;
    struct error *error = recorder->failure;
    recorder->failure = NULL;
    summary->keeper_was_stopped = !keeper_stop(&recorder->keeper);
    capture_summarize(&recorder->capture, summary);
    if (recorder->options->overwrite)
        error = error_first(error, flight_finish(&recorder->flight, &recorder->capture, summary));
    summary->reached_max_size |= summary->unwritten > 0;
    summary->command_pid = recorder->options->command ? recorder->workload_pid : 0;
    summary->exit_status = exit_status;
    summary->error = error ? must_strdup(error->message) : NULL;
    summary->drain_cpu_ns = recorder->drain.cpu_ns;
    summary->recorder_cpu_ns = cpu_time_ns(recorder);
    if (recorder->allowance)
        recorder->allowance->left_bytes += summary_bytes(recorder);
    error = error_first(error, recorder->rotation.folder
                                   ? rotation_finish(recorder)
                                   : inventory_write_summary(recorder->sink, summary));
    return error_context(error, "the capture ended early");
}

void recorder_deinit(struct recorder *recorder)
{
    error_free(drain_stop(&recorder->drain));
    error_free(background_stop(&recorder->background));
    keeper_stop(&recorder->keeper);
    control_close(&recorder->control);
    identifier_deinit(&recorder->identifier);
    hotplug_deinit(&recorder->hotplug);
    flight_deinit(&recorder->flight);
    capture_deinit(&recorder->capture);
    plan_deinit(&recorder->plan);
    vec_deinit(&recorder->watched);
    if (recorder->allowance)
        munmap(recorder->allowance, sizeof(*recorder->allowance));
    if (recorder->sink)
        recorder->sink->operations->destroy(recorder->sink);
    rotation_deinit(&recorder->rotation);
    summary_deinit(&recorder->summary);
    error_free(recorder->failure);
}
