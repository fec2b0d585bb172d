#include "recorder/capture.h"

#include "common/parallel.h"
#include "common/proc.h"
#include "format/layout.h"
#include "recorder/attributes.h"
#include "recorder/events/processes.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum { ATTACH_ATTEMPTS = 5, DESCRIPTORS_PER_THREAD = 64, MAX_OPENING_THREADS = 64 };
/* The kernel refuses a group whose counts would take more. */
enum { MAX_READ_BYTES = 16384 };

typedef struct error *(*cpu_step)(struct capture *capture, struct capture_cpu *cpu);

struct sweep {
    struct capture *capture;
    cpu_step step;
    size_t first;
};

static struct error *run_step(void *argument, size_t index, size_t worker)
{
    (void)worker;
    const struct sweep *sweep = argument;
    struct capture_cpu *cpu = &sweep->capture->cpus.items[sweep->first + index];
    return cpu->planned->is_online ? sweep->step(sweep->capture, cpu) : NULL;
}

/*
 * Takes a step on each online CPU. An event's first opening may change it, so while `is_settled`
 * says that one is still to come, it goes one by one.
 */
static struct error *sweep_cpus(struct capture *capture, cpu_step step,
                                bool (*is_settled)(const struct capture *))
{
    struct sweep sweep = {capture, step, 0};
    for (; is_settled && sweep.first < capture->cpus.count && !is_settled(capture); sweep.first++)
        TRY(run_step(&sweep, 0, 0));
    size_t threads = min_u64(min_u64(parallel_default_threads(), MAX_OPENING_THREADS),
                             capture->plan->descriptors / DESCRIPTORS_PER_THREAD);
    return parallel_run(threads, capture->cpus.count - sweep.first, run_step, &sweep);
}

static bool owner_is_settled(const struct capture *capture)
{
    return capture->owner.has_opened;
}

static bool events_are_settled(const struct capture *capture)
{
    VEC_EACH (event, &capture->options->events)
        if (!event->has_opened && !event->is_on_all_cpus)
            return false;
    return capture->sideband.has_opened &&
           (capture->switches.has_opened || !capture->options->switch_events);
}

static bool all_cpu_events_are_settled(const struct capture *capture)
{
    VEC_EACH (event, &capture->options->events)
        if (!event->has_opened && event->is_on_all_cpus)
            return false;
    return true;
}

static struct error *open_rings(struct capture *capture, struct capture_cpu *cpu)
{
    const struct plan *plan = capture->plan;
    int32_t real_cpu = cpu->planned->real_cpu;
    if (!cpu->sideband.control)
        TRY(ring_open(&cpu->sideband, &capture->owner, real_cpu, plan->sideband_ring_bytes,
                      RING_COPIED));
    if (!cpu->is_sampled || cpu->samples.control)
        return NULL;
    return ring_open(&cpu->samples, &capture->owner, real_cpu, plan->sample_ring_bytes,
                     capture->options->overwrite               ? RING_OVERWRITTEN
                     : record_options_unwind(capture->options) ? RING_UNWOUND
                                                               : RING_COPIED);
}

static struct error *close_rings(struct capture *capture, struct capture_cpu *cpu)
{
    (void)capture;
    ring_close(&cpu->samples);
    ring_close(&cpu->sideband);
    return NULL;
}

/* The rings are halved, on all CPUs alike, until they fit in the memory that may be locked. */
static struct error *map_rings(struct capture *capture)
{
    for (;;) {
        struct error *error = sweep_cpus(capture, open_rings, owner_is_settled);
        if (!error || error->errnum != ENOMEM)
            return error;
        if (!plan_shrink_rings(capture->plan, capture->options))
            return error_advise(
                error, "stop other profilers, or raise the limit on locked memory (ulimit -l)");
        error_free(error);
        TRY(sweep_cpus(capture, close_rings, NULL));
    }
}

struct error *capture_init(struct capture *capture, struct record_options *options,
                           struct plan *plan)
{
    *capture = (struct capture){.options = options,
                                .plan = plan,
                                .owner = ring_owner_event(options),
                                .sideband = sideband_event(options, plan),
                                .switches = switch_event(options, plan)};
    vec_extend(&capture->cpus, plan->cpus.count);
    for (size_t i = 0; i < plan->cpus.count; i++) {
        struct capture_cpu *cpu = &capture->cpus.items[i];
        cpu->planned = &plan->cpus.items[i];
        cpu->cpu = cpu->planned->place.cpu;
        cpu->is_sampled = cpu->planned->is_sampled;
        pthread_mutex_init(&cpu->ids_lock, NULL);
    }
    TRY(map_rings(capture));
    plan_fit_dumps(plan, options);
    configure_sampling(options, plan);
    return NULL;
}

static struct error *open_into_ring(struct capture_cpu *cpu, struct event *event, int32_t tid,
                                    int group_fd, struct opened_event opened)
{
    TRY(event_open(event, tid, cpu->planned->real_cpu, group_fd, &opened.fd));
    opened.is_group_member = group_fd >= 0;
    opened.is_on_all_cpus = event->is_on_all_cpus;
    vec_push(&cpu->opened, opened);
    const struct ring *ring = opened.role == ROLE_SIDEBAND ? &cpu->sideband : &cpu->samples;
    if (ioctl(opened.fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd) < 0)
        return error_errno("cannot direct '%s' to the ring of CPU %d", event->name, cpu->cpu);
    return NULL;
}

static struct error *open_thread(struct capture *capture, struct capture_cpu *cpu, int32_t tid)
{
    struct event_list *events = &capture->options->events;
    bool is_sampled = cpu->is_sampled && idset_has(&capture->sampled_threads, tid);
    int leader_fd = -1;
    for (uint32_t i = 0; is_sampled && i < events->count;) {
        struct event *event = &events->items[i];
        leader_fd = event->leader == i ? -1 : leader_fd;
        if (!event->is_on_all_cpus && event_runs_on(event, cpu->planned->real_cpu)) {
            /* The leader may have given it up, and a group must agree. */
            if (!event->has_opened && leader_fd >= 0)
                event->attr.inherit = events->items[event->leader].attr.inherit;
            struct error *error =
                open_into_ring(cpu, event, tid, leader_fd,
                               (struct opened_event){.role = ROLE_SAMPLES, .event_index = i});
            if (error && !event_list_skip(events, i, error))
                return error;
            if (failed(error))
                continue;
            leader_fd = event->leader == i ? vec_last(&cpu->opened)->fd : leader_fd;
        }
        i++;
    }
    if (is_sampled && capture->options->switch_events)
        TRY(open_into_ring(cpu, &capture->switches, tid, -1,
                           (struct opened_event){.role = ROLE_SWITCHES}));
    return open_into_ring(cpu, &capture->sideband, tid, -1,
                          (struct opened_event){.role = ROLE_SIDEBAND});
}

static struct error *open_events(struct capture *capture, struct capture_cpu *cpu)
{
    VEC_EACH (tid, &capture->threads) {
        struct error *error = open_thread(capture, cpu, *tid);
        bool may_have_ended = capture->options->target.kind == TARGET_TASKS && *tid > 0;
        if (error && (!may_have_ended || (error->errnum != ESRCH && thread_is_alive(*tid))))
            return error;
        error_free(error);
    }
    return NULL;
}

static struct error *open_all_cpu_events(struct capture *capture, struct capture_cpu *cpu)
{
    struct event_list *events = &capture->options->events;
    for (uint32_t i = 0; cpu->is_sampled && i < events->count; i++)
        if (events->items[i].is_on_all_cpus)
            TRY(open_into_ring(cpu, &events->items[i], -1, -1,
                               (struct opened_event){.role = ROLE_SAMPLES, .event_index = i}));
    return NULL;
}

/* Returns whether the kernel has the count. */
static bool add_loss(const struct opened_event *opened, struct cpu_summary *total)
{
    /* A count and the loss; or for a group, its size, and then a count, id and loss for each. */
    uint64_t words[MAX_READ_BYTES / sizeof(uint64_t)];
    ssize_t size = read(opened->fd, words, sizeof(words));
    size_t count = size > 0 ? (size_t)size / sizeof(uint64_t) : 0;
    bool is_exact = count == 2 || (count > 2 && count == 1 + 3 * words[0]);
    uint64_t lost = is_exact ? words[count == 2 ? 1 : 3] : 0;
    *(opened->role == ROLE_SAMPLES    ? &total->lost
      : opened->role == ROLE_SWITCHES ? &total->lost_switches
                                      : &total->lost_sideband) += lost;
    return is_exact;
}

static struct error *close_events(struct capture *capture, struct capture_cpu *cpu)
{
    (void)capture;
    VEC_EACH (opened, &cpu->opened)
        close(opened->fd);
    cpu->opened.count = 0;
    return NULL;
}

/* Threads that are not in `known` and are not about to end. */
static uint64_t count_newcomers(const struct target *target, const struct idset *known)
{
    AUTO(idset_deinit) struct idset threads = {0};
    threads_of_processes(&target->processes, &threads);
    uint64_t count = 0;
    bool has_waited = false;
    VEC_EACH (tid, &threads) {
        if (idset_has(known, *tid))
            continue;
        if (!has_waited)
            usleep(10000);
        has_waited = true;
        count += thread_is_alive(*tid);
    }
    return count;
}

/*
 * A thread that is born while we attach has inherited our events or not, and nothing tells which.
 * Opening it too might count it twice, so we start again until none was.
 */
static struct error *attach(struct capture *capture)
{
    struct target *target = &capture->options->target;
    for (int attempt = 1;; attempt++) {
        capture->threads.count = capture->sampled_threads.count = 0;
        threads_of_processes(&target->processes, &capture->threads);
        threads_of_processes(&target->pids, &capture->sampled_threads);
        VEC_EACH (tid, &target->tids)
            idset_add(&capture->sampled_threads, *tid);
        TRY(sweep_cpus(capture, open_events, events_are_settled));
        if (!capture->sideband.has_opened)
            return error_as(ERROR_NOT_FOUND, error_new("the tasks to record have already ended"));
        target_gather(target);
        capture->unattached_threads = count_newcomers(target, &capture->threads);
        if (!capture->unattached_threads || attempt == ATTACH_ATTEMPTS)
            return NULL;
        TRY(sweep_cpus(capture, close_events, NULL));
    }
}

static struct error *open_on_command_or_cpus(struct capture *capture, int32_t workload_pid)
{
    idset_add(&capture->threads, capture->plan->is_per_cpu ? -1 : workload_pid);
    idset_add(&capture->sampled_threads, capture->threads.items[0]);
    TRY(sweep_cpus(capture, open_events, events_are_settled));
    VEC_EACH (event, &capture->options->events)
        if (event->has_opened)
            return NULL;
    return error_as(ERROR_UNSUPPORTED,
                    error_new("none of the chosen CPUs has the PMU of '%s'; choose others with -C",
                              capture->options->events.items[0].name));
}

struct error *capture_open_events(struct capture *capture, int32_t workload_pid)
{
    TRY(!capture->plan->is_per_cpu && capture->options->target.kind == TARGET_TASKS
            ? attach(capture)
            : open_on_command_or_cpus(capture, workload_pid));
    TRY(sweep_cpus(capture, open_all_cpu_events, all_cpu_events_are_settled));
    event_list_tell_skipped(&capture->options->events, capture->options->environment);
    return NULL;
}

static struct error *write_ids(struct capture_cpu *cpu)
{
    AUTO(buf_deinit) struct buf ids = {0};
    VEC_EACH (opened, &cpu->opened) {
        struct id_entry entry = {.event_index = opened->event_index};
        if (opened->role != ROLE_SAMPLES || opened->is_listed)
            continue;
        opened->is_listed = true;
        if (ioctl(opened->fd, PERF_EVENT_IOC_ID, &entry.id) < 0)
            return error_errno("cannot read an event's id");
        buf_add(&ids, &entry, sizeof(entry));
        pthread_mutex_lock(&cpu->ids_lock);
        map64_set(&cpu->event_by_id, entry.id, opened->event_index);
        pthread_mutex_unlock(&cpu->ids_lock);
    }
    return sink_append(&cpu->ids_file, ids.data, ids.size);
}

static struct error *create_files(struct capture *capture, struct capture_cpu *cpu)
{
    struct sink *sink = capture->sink;
    if (!cpu->has_files) {
        TRY(sink_open(sink, &cpu->sideband_file, CPU_FILE, cpu->cpu, FILE_SIDEBAND));
        cpu->sideband_file.is_followed = true;
        TRY(sink_open(sink, &cpu->index_file, CPU_FILE, cpu->cpu, FILE_RAW_INDEX));
    }
    if (!cpu->has_files && cpu->is_sampled) {
        TRY(sink_open(sink, &cpu->ids_file, CPU_FILE, cpu->cpu, FILE_IDS));
        TRY(sink_open_samples(sink, &cpu->raw_file, cpu->cpu, capture->options->compression_level));
    }
    cpu->has_files = true;
    return cpu->is_sampled ? write_ids(cpu) : NULL;
}

struct error *capture_create_files(struct capture *capture, struct sink *sink)
{
    capture->sink = sink;
    return sweep_cpus(capture, create_files, NULL);
}

enum selection { SIDEBAND, SAMPLES, SAMPLES_OF_ALL_CPUS };

/* The request reaches the copies that children inherited, too. */
static struct error *request(const struct capture_cpu *cpu, enum selection which, uint32_t what)
{
    struct error *error = NULL;
    VEC_EACH (opened, &cpu->opened) {
        bool is_selected = which == SAMPLES_OF_ALL_CPUS
                               ? opened->is_on_all_cpus
                               : (opened->role == ROLE_SIDEBAND) == (which == SIDEBAND);
        if (is_selected && !opened->is_group_member && ioctl(opened->fd, what, 0) < 0 && !error)
            error = error_errno("cannot switch an event on or off");
    }
    return error;
}

static struct error *enable_sideband(struct capture *capture, struct capture_cpu *cpu)
{
    return capture->has_sideband_enabled && !cpu->planned->is_shadow
               ? request(cpu, SIDEBAND, PERF_EVENT_IOC_ENABLE)
               : NULL;
}

static struct error *enable_samples(struct capture *capture, struct capture_cpu *cpu)
{
    bool awaits_exec = starts_at_exec(capture->options) && !capture->was_paused;
    return capture->has_samples_enabled
               ? request(cpu, awaits_exec ? SAMPLES_OF_ALL_CPUS : SAMPLES, PERF_EVENT_IOC_ENABLE)
               : NULL;
}

/* One that will not stop costs only the records that come after the last drain. */
static struct error *disable_samples(struct capture *capture, struct capture_cpu *cpu)
{
    (void)capture;
    error_free(request(cpu, SAMPLES, PERF_EVENT_IOC_DISABLE));
    return NULL;
}

static struct error *disable_sideband(struct capture *capture, struct capture_cpu *cpu)
{
    (void)capture;
    error_free(request(cpu, SIDEBAND, PERF_EVENT_IOC_DISABLE));
    return NULL;
}

struct error *capture_enable_sideband(struct capture *capture)
{
    capture->has_sideband_enabled = true;
    return sweep_cpus(capture, enable_sideband, NULL);
}

struct error *capture_enable_samples(struct capture *capture)
{
    capture->has_samples_enabled = true;
    return sweep_cpus(capture, enable_samples, NULL);
}

void capture_pause(struct capture *capture)
{
    capture->has_samples_enabled = false;
    capture->was_paused = true;
    error_free(sweep_cpus(capture, disable_samples, NULL));
}

void capture_disable(struct capture *capture)
{
    error_free(sweep_cpus(capture, disable_samples, NULL));
    error_free(sweep_cpus(capture, disable_sideband, NULL));
}

/* Closes the events that stopped for good when their CPU left, and keeps what they had lost. */
static void retire_events(const struct capture *capture, struct capture_cpu *cpu)
{
    size_t kept = 0;
    VEC_EACH (opened, &cpu->opened) {
        if (!capture->plan->is_per_cpu && !opened->is_on_all_cpus) {
            cpu->opened.items[kept++] = *opened;
            continue;
        }
        ioctl(opened->fd, PERF_EVENT_IOC_DISABLE, 0);
        add_loss(opened, &cpu->retired);
        close(opened->fd);
    }
    cpu->opened.count = kept;
}

/* The rings are owned by events on our own task, which outlive a CPU's absence. */
struct error *capture_reopen(struct capture *capture, struct capture_cpu *cpu)
{
    retire_events(capture, cpu);
    TRY(open_rings(capture, cpu));
    if (capture->plan->is_per_cpu)
        TRY(open_events(capture, cpu));
    TRY(open_all_cpu_events(capture, cpu));
    TRY(enable_sideband(capture, cpu));
    TRY(create_files(capture, cpu));
    return enable_samples(capture, cpu);
}

uint32_t capture_concessions(const struct capture *capture)
{
    uint32_t concessions = capture->sideband.concessions;
    VEC_EACH (event, &capture->options->events)
        concessions |= event->concessions;
    return concessions;
}

void capture_summarize(const struct capture *capture, struct summary *summary)
{
    summary->lost_is_exact = true;
    VEC_EACH (cpu, &capture->cpus) {
        struct cpu_summary own = cpu->retired;
        own.cpu = cpu->cpu;
        own.raw_bytes = cpu->raw_file.content_bytes;
        own.sideband_bytes = cpu->sideband_file.content_bytes;
        own.lost_sideband += cpu->sideband_file.unwritten;
        summary->unwritten += cpu->raw_file.unwritten;
        VEC_EACH (opened, &cpu->opened)
            summary->lost_is_exact &= add_loss(opened, &own);
        /* The same counter takes what a timer or a PMU gives up by itself. */
        if (!cpu->samples.may_have_overflowed) {
            own.skipped = own.lost;
            own.lost = 0;
        }
        if (cpu->has_files)
            vec_push(&summary->cpus, own);
    }
}

void capture_deinit(struct capture *capture)
{
    if (capture->unwinding)
        capture->options->unwinder->destroy(capture->unwinding);
    VEC_EACH (cpu, &capture->cpus) {
        error_free(close_events(capture, cpu));
        error_free(close_rings(capture, cpu));
        vec_deinit(&cpu->opened);
        map64_deinit(&cpu->event_by_id);
        buf_deinit(&cpu->unwound);
        sink_close(&cpu->raw_file);
        sink_close(&cpu->index_file);
        sink_close(&cpu->sideband_file);
        sink_close(&cpu->ids_file);
    }
    vec_deinit(&capture->cpus);
    idset_deinit(&capture->threads);
    idset_deinit(&capture->sampled_threads);
    event_deinit(&capture->owner);
    event_deinit(&capture->sideband);
    event_deinit(&capture->switches);
}
