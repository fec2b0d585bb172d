#include "recorder/drain.h"

#include "common/parallel.h"
#include "format/layout.h"

#include <errno.h>
#include <sys/eventfd.h>

#define UNWOUND_WRITE_BYTES (64 * KIB)
#define RETRY_INTERVAL_NS NS_PER_MS

/* Why a CPU's rings are looked at. */
enum occasion { IN_PASSING, AT_WATERMARK, AT_TICK, AT_END };

/* Whoever waits for it would otherwise wait for ever. */
static void ring_bell(int event_fd)
{
    while (eventfd_write(event_fd, 1) < 0 && errno != EBADF)
        continue;
}

static struct capture_cpu *cpu_of(const struct drainer *drainer, size_t nth)
{
    return &drainer->drain->capture->cpus.items[drainer->group->members.items[nth]];
}

static bool has_samples_to_drain(const struct drain *drain, const struct capture_cpu *cpu)
{
    return cpu->is_sampled && !drain->capture->options->overwrite;
}

static struct error *drain_sideband(struct drainer *drainer, struct capture_cpu *cpu)
{
    const struct capture *capture = drainer->drain->capture;
    uint64_t head = capture->unwinding ? capture->options->unwinder->follow(capture->unwinding, cpu)
                                       : ring_head(&cpu->sideband);
    return ring_drain(&cpu->sideband, head, &cpu->sideband_file, &drainer->scratch);
}

/*
 * The order is what lets a reader trust a recording that stops short: every sample written is
 * older than the mark's time, and all sideband up to that time is written before them.
 * `samples` may be NULL.
 */
static struct error *write_cpu(struct drainer *drainer, struct capture_cpu *cpu,
                               struct ring *samples)
{
    uint64_t sample_head = samples ? ring_head(samples) : 0;
    uint64_t time_ns = record_clock_now(drainer->drain->clock);
    TRY(drain_sideband(drainer, cpu));
    if (drainer->drain->capture->options->overwrite)
        return NULL;
    const struct drain_mark mark = {cpu->raw_file.content_bytes +
                                        (samples ? sample_head - samples->tail : 0),
                                    time_ns, cpu->sideband_file.content_bytes};
    struct error *error =
        cpu->sideband_file.unwritten ? NULL : sink_append(&cpu->index_file, &mark, sizeof(mark));
    if (error && error->errnum != OVER_ALLOWANCE)
        return error;
    if (samples)
        error =
            error_first(ring_drain(samples, sample_head, &cpu->raw_file, &drainer->scratch), error);
    if (error && error->errnum != OVER_ALLOWANCE)
        return error;
    if (failed(error) || cpu->raw_file.unwritten || cpu->sideband_file.unwritten)
        ring_bell(drainer->drain->alarm_fd);
    return NULL;
}

/* Chains are so much smaller than their dumps that those of many wake-ups make one write. */
static struct error *unwind_cpu(struct drainer *drainer, struct capture_cpu *cpu,
                                enum occasion occasion)
{
    const struct capture *capture = drainer->drain->capture;
    drainer->is_waiting |=
        capture->options->unwinder->unwind(capture->unwinding, cpu, occasion == AT_END);
    if (occasion < AT_TICK && cpu->unwound.size < UNWOUND_WRITE_BYTES)
        return drain_sideband(drainer, cpu);
    struct perf_event_mmap_page control = {.data_head = cpu->unwound.size};
    struct ring unwound = {
        .control = &control, .data = (uint8_t *)cpu->unwound.data, .size_bytes = SIZE_MAX / 2 + 1};
    struct error *error = write_cpu(drainer, cpu, &unwound);
    cpu->unwound.size = 0;
    if (cpu->unwound.capacity > 8 * UNWOUND_WRITE_BYTES)
        buf_deinit(&cpu->unwound);
    return error;
}

static struct error *drain_cpu(struct drainer *drainer, struct capture_cpu *cpu,
                               enum occasion occasion)
{
    if (drainer->drain->capture->unwinding)
        return unwind_cpu(drainer, cpu, occasion);
    if (occasion == IN_PASSING)
        return drain_sideband(drainer, cpu);
    return write_cpu(drainer, cpu,
                     has_samples_to_drain(drainer->drain, cpu) ? &cpu->samples : NULL);
}

/* All threads tick at the same moments, so that all CPUs' files end at nearly the same time. */
static uint64_t next_tick_ns(uint64_t now_ns)
{
    return now_ns - now_ns % DRAIN_INTERVAL_NS + DRAIN_INTERVAL_NS;
}

static void list_rings(const struct drainer *drainer, pollfd_vec *watched)
{
    for (size_t i = 0; i < drainer->group->members.count; i++) {
        const struct capture_cpu *cpu = cpu_of(drainer, i);
        vec_push(watched,
                 (struct pollfd){.fd = cpu->has_files ? cpu->sideband.fd : -1, .events = POLLIN});
        vec_push(watched,
                 (struct pollfd){.fd = cpu->has_files && has_samples_to_drain(drainer->drain, cpu)
                                           ? cpu->samples.fd
                                           : -1,
                                 .events = POLLIN});
    }
}

static struct error *drain_until_stopped(struct drainer *drainer)
{
    const struct pollfd *watched = drainer->watched.items, *stop = vec_last(&drainer->watched);
    uint64_t now_ns = clock_now_ns(CLOCK_MONOTONIC), tick_ns = next_tick_ns(now_ns);
    /* The main thread's poll took the wake-up that made it start a late one. */
    for (bool is_overdue = drainer->group->starts_late; !stop->revents; is_overdue = false) {
        uint64_t wait_ns =
            drainer->is_waiting ? RETRY_INTERVAL_NS : drainer->drain->sideband_interval_ns;
        struct timespec timeout = {.tv_nsec =
                                       is_overdue ? 0 : (long)min_u64(tick_ns - now_ns, wait_ns)};
        if (ppoll(drainer->watched.items, drainer->watched.count, &timeout, NULL) < 0 &&
            errno != EINTR)
            return error_errno("cannot wait for samples");
        bool drain_all = is_overdue || stop->revents || clock_now_ns(CLOCK_MONOTONIC) >= tick_ns;
        drainer->is_waiting = false;
        /* Once per wake-up: when system calls are traced, "until empty" would never come. */
        for (size_t i = 0; i < drainer->group->members.count; i++)
            TRY(drain_cpu(drainer, cpu_of(drainer, i),
                          stop->revents                ? AT_END
                          : drain_all                  ? AT_TICK
                          : watched[2 * i + 1].revents ? AT_WATERMARK
                                                       : IN_PASSING));
        now_ns = clock_now_ns(CLOCK_MONOTONIC);
        tick_ns = drain_all ? next_tick_ns(now_ns) : max_u64(tick_ns, now_ns);
    }
    return NULL;
}

static void *run_drainer(void *argument)
{
    struct drainer *drainer = argument;
    drainer->error = drain_until_stopped(drainer);
    if (drainer->error)
        ring_bell(drainer->drain->alarm_fd);
    drainer->cpu_ns = clock_now_ns(CLOCK_THREAD_CPUTIME_ID);
    return NULL;
}

/* Where that is not allowed, it runs wherever it may. */
static void pin(const struct drainer *drainer)
{
    cpu_set_t mask[MAX_CPUS / CPU_SETSIZE] = {0};
    VEC_EACH (cpu, &drainer->group->near)
        CPU_SET_S(*cpu, sizeof(mask), mask);
    if (drainer->is_running && drainer->group->near.count)
        pthread_setaffinity_np(drainer->thread,
                               CPU_ALLOC_SIZE(*vec_last(&drainer->group->near) + 1), mask);
}

void drain_pin_all(const struct drain *drain)
{
    VEC_EACH (drainer, &drain->drainers)
        pin(drainer);
}

static struct error *start_thread(struct drainer *drainer)
{
    list_rings(drainer, &drainer->watched);
    vec_push(&drainer->watched, (struct pollfd){.fd = drainer->drain->stop_fd, .events = POLLIN});
    TRY(thread_start(&drainer->thread, run_drainer, drainer));
    pthread_setname_np(drainer->thread, DRAIN_NAME);
    drainer->is_running = true;
    pin(drainer);
    return NULL;
}

struct error *drain_start(struct drain *drain, struct capture *capture,
                          const struct record_clock *clock, uint64_t sideband_interval_ns)
{
    *drain = (struct drain){.capture = capture,
                            .clock = clock,
                            .sideband_interval_ns = sideband_interval_ns,
                            .stop_fd = eventfd(0, EFD_CLOEXEC),
                            .alarm_fd = eventfd(0, EFD_CLOEXEC),
                            .cpu_ns = drain->cpu_ns};
    if (drain->stop_fd < 0 || drain->alarm_fd < 0)
        return error_errno("cannot create an eventfd");
    VEC_EACH (group, &capture->plan->groups)
        vec_push(&drain->drainers,
                 (struct drainer){
                     .drain = drain,
                     .group = group,
                     .scratch = {.compressor.level = capture->options->compression_level,
                                 .frame_bytes = frame_bytes_for(capture->plan->sampled_count)}});
    VEC_EACH (drainer, &drain->drainers)
        if (!drainer->group->starts_late)
            TRY(start_thread(drainer));
    return NULL;
}

void drain_list_idle(const struct drain *drain, pollfd_vec *watched)
{
    VEC_EACH (drainer, &drain->drainers)
        if (!drainer->is_running)
            list_rings(drainer, watched);
}

static bool has_records(const struct drainer *drainer)
{
    for (size_t i = 0; i < drainer->group->members.count; i++) {
        const struct capture_cpu *cpu = cpu_of(drainer, i);
        if (cpu->has_files &&
            (ring_head(&cpu->sideband) || (cpu->is_sampled && ring_head(&cpu->samples))))
            return true;
    }
    return false;
}

static struct error *drain_idle(struct drainer *drainer)
{
    for (size_t i = 0; i < drainer->group->members.count; i++)
        if (cpu_of(drainer, i)->has_files)
            TRY(drain_cpu(drainer, cpu_of(drainer, i), AT_END));
    return NULL;
}

struct error *drain_start_needed(struct drain *drain)
{
    uint64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);
    bool is_tick = now_ns >= drain->next_tick_ns;
    drain->next_tick_ns = next_tick_ns(now_ns);
    VEC_EACH (drainer, &drain->drainers) {
        if (!drainer->is_running && has_records(drainer))
            TRY(start_thread(drainer));
        else if (!drainer->is_running && is_tick) /* its marks say that nothing happened */
            TRY(drain_idle(drainer));
    }
    return NULL;
}

struct error *drain_resume(struct drain *drain, const struct record_clock *clock)
{
    TRY(drain_start(drain, drain->capture, clock, drain->sideband_interval_ns));
    return drain_start_needed(drain);
}

struct error *drain_stop(struct drain *drain)
{
    if (!drain->clock)
        return NULL;
    ring_bell(drain->stop_fd);
    struct error *error = NULL;
    VEC_EACH (drainer, &drain->drainers) {
        if (drainer->is_running)
            pthread_join(drainer->thread, NULL);
        error = error_first(error, drainer->is_running ? drainer->error : drain_idle(drainer));
    }
    /* A sample that was written last on one CPU may need a fork that came later on another. */
    VEC_EACH (drainer, &drain->drainers) {
        for (size_t i = 0; !error && i < drainer->group->members.count; i++)
            if (cpu_of(drainer, i)->has_files)
                error = drain_sideband(drainer, cpu_of(drainer, i));
        drain->cpu_ns += drainer->cpu_ns;
        vec_deinit(&drainer->watched);
        ring_scratch_deinit(&drainer->scratch);
    }
    vec_deinit(&drain->drainers);
    close_pointee(&drain->stop_fd);
    close_pointee(&drain->alarm_fd);
    drain->clock = NULL;
    return error;
}
