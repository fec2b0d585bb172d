#include "recorder/capture.h"

#include "format/layout.h"
#include "recorder/attributes.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <unistd.h>

/* By default, each kind of ring takes no more than this on all CPUs together. */
#define RING_BUDGET_BYTES (128 * MIB)
#define MIN_DEFAULT_RING_BYTES (128 * KIB)

enum { ATTACH_ATTEMPTS = 5, SPARE_DESCRIPTORS = 24 };

static size_t default_ring_bytes(size_t wanted_bytes, size_t cpu_count)
{
    while (wanted_bytes > MIN_DEFAULT_RING_BYTES && wanted_bytes * cpu_count > RING_BUDGET_BYTES)
        wanted_bytes /= 2;
    return max_u64(wanted_bytes, (size_t)getpagesize());
}

static void close_rings(struct capture *capture)
{
    VEC_EACH (cpu, &capture->cpus) {
        ring_close(&cpu->samples);
        ring_close(&cpu->sideband);
    }
}

static struct error *try_rings(struct capture *capture, struct event *owner)
{
    VEC_EACH (cpu, &capture->cpus) {
        TRY(ring_open(&cpu->sideband, owner, cpu->cpu, capture->sideband_ring_bytes));
        if (cpu->is_sampled)
            TRY(ring_open(&cpu->samples, owner, cpu->cpu, capture->sample_ring_bytes));
    }
    return NULL;
}

/* Halves the rings, on all CPUs alike, until they fit in the memory that may be locked. */
static struct error *open_rings(struct capture *capture)
{
    AUTO(event_deinit) struct event owner = ring_owner_event(capture->options);
    for (;;) {
        struct error *error = try_rings(capture, &owner);
        if (!error || error->errnum != ENOMEM)
            return error;
        close_rings(capture);
        size_t *larger = capture->sideband_ring_bytes >= capture->sample_ring_bytes
                             ? &capture->sideband_ring_bytes
                             : &capture->sample_ring_bytes;
        if (*larger <= (size_t)getpagesize())
            return error_advise(
                error, "stop other profilers, or raise the limit on locked memory (ulimit -l)");
        error_free(error);
        *larger /= 2;
        capture->rings_were_shrunk = true;
    }
}

static struct error *reserve_descriptors(const struct capture *capture, size_t sampled_threads,
                                         size_t all_threads)
{
    const struct record_options *options = capture->options;
    /* Every CPU has a ring and two files; one that is sampled has another ring and file. */
    uint64_t needed = SPARE_DESCRIPTORS + capture->cpus.count * (3 + all_threads) +
                      options->target.cpus.count *
                          (2 + sampled_threads * (options->events.count + options->switch_events));
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) < 0)
        return error_errno("cannot read the limit on open files");
    limit.rlim_cur = limit.rlim_max;
    if (setrlimit(RLIMIT_NOFILE, &limit) == 0 && needed <= limit.rlim_max + SPARE_DESCRIPTORS / 2)
        return NULL;
    return error_new("this needs about %" PRIu64 " open files, and the limit is %" PRIu64
                     "; raise it "
                     "(ulimit -n), or record fewer events or threads",
                     needed, (uint64_t)limit.rlim_max);
}

static struct error *open_into_ring(struct capture *capture, struct event *event, int32_t tid,
                                    int group_fd, struct opened_event opened)
{
    const struct capture_cpu *cpu = &capture->cpus.items[opened.cpu_index];
    TRY(event_open(event, tid, cpu->cpu, group_fd, &opened.fd));
    opened.is_group_member = group_fd >= 0;
    vec_push(&capture->opened, opened);
    const struct ring *ring = opened.role == ROLE_SIDEBAND ? &cpu->sideband : &cpu->samples;
    if (ioctl(opened.fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd) < 0)
        return error_errno("cannot direct '%s' to the ring of CPU %d", event->name, cpu->cpu);
    return NULL;
}

static struct error *open_sampling(struct capture *capture, int32_t tid, uint32_t cpu_index)
{
    struct event_list *events = &capture->options->events;
    int leader_fd = -1;
    for (uint32_t i = 0; i < events->count; i++) {
        bool leads = events->items[i].leader == i;
        TRY(open_into_ring(
            capture, &events->items[i], tid, leads ? -1 : leader_fd,
            (struct opened_event){.role = ROLE_SAMPLES, .cpu_index = cpu_index, .event_index = i}));
        if (leads)
            leader_fd = vec_last(&capture->opened)->fd;
    }
    if (!capture->options->switch_events)
        return NULL;
    return open_into_ring(capture, &capture->switches, tid, -1,
                          (struct opened_event){.role = ROLE_SWITCHES, .cpu_index = cpu_index});
}

static struct error *open_thread(struct capture *capture, int32_t tid, bool is_sampled)
{
    for (uint32_t i = 0; i < capture->cpus.count; i++) {
        if (is_sampled && capture->cpus.items[i].is_sampled)
            TRY(open_sampling(capture, tid, i));
        TRY(open_into_ring(capture, &capture->sideband, tid, -1,
                           (struct opened_event){.role = ROLE_SIDEBAND, .cpu_index = i}));
    }
    return NULL;
}

static void close_events(struct capture *capture)
{
    VEC_EACH (opened, &capture->opened)
        close(opened->fd);
    capture->opened.count = 0;
}

static struct error *open_threads(struct capture *capture, const struct idset *threads)
{
    const struct target *target = &capture->options->target;
    AUTO(idset_deinit) struct idset sampled = {0};
    threads_of_processes(&target->pids, &sampled);
    VEC_EACH (tid, &target->tids)
        idset_add(&sampled, *tid);
    TRY(reserve_descriptors(capture, sampled.count, threads->count));
    VEC_EACH (tid, threads) {
        struct error *error = open_thread(capture, *tid, idset_has(&sampled, *tid));
        if (error && error->errnum != ESRCH && thread_is_alive(*tid))
            return error;
        error_free(error);
    }
    return capture->opened.count ? NULL : error_new("the tasks to record have already ended");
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
    const struct target *target = &capture->options->target;
    for (int attempt = 1;; attempt++) {
        AUTO(idset_deinit) struct idset threads = {0};
        threads_of_processes(&target->processes, &threads);
        TRY(open_threads(capture, &threads));
        capture->unattached_threads = count_newcomers(target, &threads);
        if (!capture->unattached_threads || attempt == ATTACH_ATTEMPTS)
            return NULL;
        close_events(capture);
    }
}

static struct error *create_files(struct capture *capture, struct sink *sink)
{
    AUTO_FREE struct buf *ids = must_calloc(capture->cpus.count, sizeof(*ids));
    struct error *error = NULL;
    VEC_EACH (opened, &capture->opened) {
        struct id_entry entry = {.event_index = opened->event_index};
        if (opened->role != ROLE_SAMPLES)
            continue;
        if (ioctl(opened->fd, PERF_EVENT_IOC_ID, &entry.id) < 0 && !error)
            error = error_errno("cannot read an event's id");
        buf_add(&ids[opened->cpu_index], &entry, sizeof(entry));
    }
    for (size_t i = 0; i < capture->cpus.count; buf_deinit(&ids[i++])) {
        struct capture_cpu *cpu = &capture->cpus.items[i];
        AUTO_FREE char *ids_name = must_asprintf(CPU_FILE, cpu->cpu, FILE_IDS);
        if (!error)
            error = sink_open(sink, &cpu->sideband_file, CPU_FILE, cpu->cpu, FILE_SIDEBAND);
        cpu->sideband_file.is_followed = true;
        if (!error)
            error = sink_open(sink, &cpu->index_file, CPU_FILE, cpu->cpu, FILE_RAW_INDEX);
        if (!error && cpu->is_sampled)
            error = sink_put(sink, ids_name, &ids[i]);
        if (!error && cpu->is_sampled)
            error = sink_open(sink, &cpu->raw_file, CPU_FILE, cpu->cpu, FILE_RAW);
    }
    return error;
}

struct error *capture_open(struct capture *capture, struct record_options *options,
                           int32_t workload_pid, struct sink *sink)
{
    const struct target *target = &options->target;
    configure_sampling(options);
    *capture = (struct capture){
        .options = options,
        .sideband = sideband_event(options),
        .switches = switch_event(options),
        .sample_ring_bytes =
            options->ring_bytes
                ? options->ring_bytes
                : default_ring_bytes(options->call_graph == CALL_GRAPH_DWARF ? 8 * MIB : MIB,
                                     target->cpus.count),
        .sideband_ring_bytes = default_ring_bytes(MIB, target->online_cpus.count),
    };
    VEC_EACH (cpu, &target->online_cpus)
        vec_push(&capture->cpus,
                 (struct capture_cpu){.cpu = *cpu, .is_sampled = idset_has(&target->cpus, *cpu)});
    TRY(reserve_descriptors(capture, 1, 1));
    TRY(open_rings(capture));
    TRY(target->kind == TARGET_TASKS
            ? attach(capture)
            : open_thread(capture, target->kind == TARGET_COMMAND ? workload_pid : -1, true));
    return create_files(capture, sink);
}

/* The request reaches the copies that children inherited, too. */
static struct error *request(const struct capture *capture, bool of_sideband, unsigned long what)
{
    struct error *error = NULL;
    VEC_EACH (opened, &capture->opened)
        if ((opened->role == ROLE_SIDEBAND) == of_sideband && !opened->is_group_member &&
            ioctl(opened->fd, what, 0) < 0 && !error)
            error = error_errno("cannot switch an event on or off");
    return error;
}

struct error *capture_enable_sideband(const struct capture *capture)
{
    return request(capture, true, PERF_EVENT_IOC_ENABLE);
}

struct error *capture_enable_samples(const struct capture *capture)
{
    return request(capture, false, PERF_EVENT_IOC_ENABLE);
}

void capture_disable(const struct capture *capture)
{
    /* One that will not stop costs only the records that come after the last drain. */
    error_free(request(capture, false, PERF_EVENT_IOC_DISABLE));
    error_free(request(capture, true, PERF_EVENT_IOC_DISABLE));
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
    VEC_EACH (cpu, &capture->cpus)
        vec_push(&summary->cpus,
                 (struct cpu_summary){.cpu = cpu->cpu,
                                      .raw_bytes = cpu->raw_file.size_bytes,
                                      .sideband_bytes = cpu->sideband_file.size_bytes});
    summary->lost_is_exact = true;
    VEC_EACH (opened, &capture->opened) {
        struct {
            uint64_t count, lost;
        } counter;
        if (read(opened->fd, &counter, sizeof(counter)) != sizeof(counter)) {
            summary->lost_is_exact = false;
            continue;
        }
        struct cpu_summary *cpu = &summary->cpus.items[opened->cpu_index];
        *(opened->role == ROLE_SAMPLES    ? &cpu->lost
          : opened->role == ROLE_SWITCHES ? &cpu->lost_switches
                                          : &cpu->lost_sideband) += counter.lost;
    }
}

void capture_deinit(struct capture *capture)
{
    close_events(capture);
    close_rings(capture);
    VEC_EACH (cpu, &capture->cpus) {
        sink_close(&cpu->raw_file);
        sink_close(&cpu->index_file);
        sink_close(&cpu->sideband_file);
    }
    vec_deinit(&capture->opened);
    vec_deinit(&capture->cpus);
    event_deinit(&capture->sideband);
    event_deinit(&capture->switches);
}
