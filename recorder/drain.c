#include "recorder/drain.h"

#include "common/parallel.h"
#include "format/layout.h"

#include <errno.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <time.h>

enum { MAX_DRAIN_THREADS = 64 };

/*
 * The order is what lets a reader trust a recording that stops short: every sample written is
 * older than the mark's time, and all sideband up to that time is written before them.
 */
static struct error *drain_cpu(struct capture_cpu *cpu, const struct record_clock *clock)
{
    uint64_t sample_head = cpu->is_sampled ? ring_head(&cpu->samples) : 0;
    uint64_t time_ns = record_clock_now(clock);
    TRY(ring_drain(&cpu->sideband, ring_head(&cpu->sideband), &cpu->sideband_file));
    struct drain_mark mark = {sample_head, time_ns, cpu->sideband_file.size_bytes};
    if (cpu->is_sampled) {
        mark.raw_bytes = cpu->raw_file.size_bytes + (sample_head - cpu->samples.tail);
        TRY(sink_append(&cpu->index_file, &mark, sizeof(mark)));
        return ring_drain(&cpu->samples, sample_head, &cpu->raw_file);
    }
    return sink_append(&cpu->index_file, &mark, sizeof(mark));
}

/* All threads tick at the same moments, so that all CPUs' files end at nearly the same time. */
static uint64_t next_tick_ns(uint64_t now_ns)
{
    return now_ns - now_ns % DRAIN_INTERVAL_NS + DRAIN_INTERVAL_NS;
}

static struct error *drain_until_stopped(const struct drainer *drainer, struct pollfd *watched)
{
    const size_t count = drainer->cpu_count;
    for (size_t i = 0; i < count; i++) {
        const struct capture_cpu *cpu = &drainer->cpus[i];
        watched[2 * i] = (struct pollfd){.fd = cpu->sideband.fd, .events = POLLIN};
        watched[2 * i + 1] =
            (struct pollfd){.fd = cpu->is_sampled ? cpu->samples.fd : -1, .events = POLLIN};
    }
    struct pollfd *stop = &watched[2 * count];
    *stop = (struct pollfd){.fd = drainer->drain->stop_fd, .events = POLLIN};
    uint64_t now_ns = clock_now_ns(CLOCK_MONOTONIC), tick_ns = next_tick_ns(now_ns);
    while (!stop->revents) {
        struct timespec timeout = {
            .tv_nsec = (long)min_u64(tick_ns - now_ns, drainer->drain->sideband_interval_ns)};
        if (ppoll(watched, 2 * count + 1, &timeout, NULL) < 0 && errno != EINTR)
            return error_errno("cannot wait for samples");
        bool drain_all = stop->revents || clock_now_ns(CLOCK_MONOTONIC) >= tick_ns;
        /* Once per wake-up: when system calls are traced, "until empty" would never come. */
        for (size_t i = 0; i < count; i++) {
            struct capture_cpu *cpu = &drainer->cpus[i];
            TRY(drain_all || watched[2 * i + 1].revents
                    ? drain_cpu(cpu, drainer->drain->clock)
                    : ring_drain(&cpu->sideband, ring_head(&cpu->sideband), &cpu->sideband_file));
        }
        now_ns = clock_now_ns(CLOCK_MONOTONIC);
        tick_ns = drain_all ? next_tick_ns(now_ns) : max_u64(tick_ns, now_ns);
    }
    return NULL;
}

static void *run_drainer(void *argument)
{
    struct drainer *drainer = argument;
    AUTO_FREE struct pollfd *watched = must_calloc(2 * drainer->cpu_count + 1, sizeof(*watched));
    drainer->error = drain_until_stopped(drainer, watched);
    if (drainer->error)
        eventfd_write(drainer->drain->failure_fd, 1);
    return NULL;
}

struct error *drain_start(struct drain *drain, struct capture *capture,
                          const struct record_clock *clock, uint64_t sideband_interval_ns)
{
    *drain = (struct drain){.clock = clock,
                            .sideband_interval_ns = sideband_interval_ns,
                            .stop_fd = eventfd(0, EFD_CLOEXEC),
                            .failure_fd = eventfd(0, EFD_CLOEXEC)};
    if (drain->stop_fd < 0 || drain->failure_fd < 0)
        return error_errno("cannot create an eventfd");
    size_t cpu_count = capture->cpus.count, count = min_u64(cpu_count, MAX_DRAIN_THREADS);
    vec_reserve(&drain->threads, count); /* the threads point into it */
    for (size_t i = 0; i < count; i++) {
        size_t first = i * cpu_count / count, end = (i + 1) * cpu_count / count;
        struct drainer *drainer = &drain->threads.items[i];
        *drainer = (struct drainer){
            .drain = drain, .cpus = capture->cpus.items + first, .cpu_count = end - first};
        TRY(thread_start(&drainer->thread, run_drainer, drainer));
        drain->threads.count++;
    }
    return NULL;
}

struct error *drain_stop(struct drain *drain)
{
    if (!drain->clock)
        return NULL;
    eventfd_write(drain->stop_fd, 1);
    struct error *error = NULL;
    VEC_EACH (drainer, &drain->threads) {
        pthread_join(drainer->thread, NULL);
        error = error_first(error, drainer->error);
    }
    vec_deinit(&drain->threads);
    close_pointee(&drain->stop_fd);
    close_pointee(&drain->failure_fd);
    drain->clock = NULL;
    return error;
}
