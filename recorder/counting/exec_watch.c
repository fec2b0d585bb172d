#include "recorder/counting/exec_watch.h"

#include "format/layout.h"

#include <sys/ioctl.h>
#include <time.h>
#include <unistd.h>

#define RING_BYTES (64 * KIB)
/* With less room than this, the kernel may have dropped a map's record, and not said so yet. */
#define MARGIN_BYTES (5 * KIB)

static struct event timed_dummy(const char *name)
{
    struct event event = event_dummy(name);
    event.attr.sample_type = COMMON_SAMPLE_TYPE;
    event.attr.sample_id_all = event.attr.use_clockid = 1;
    event.attr.clockid = CLOCK_MONOTONIC;
    return event;
}

static struct error *open_events(struct exec_watch *watch, const struct counters *counters,
                                 const struct idset *threads)
{
    AUTO(event_deinit)
    struct event owner = timed_dummy("ring buffer"), sideband = timed_dummy("sideband");
    struct perf_event_attr *attr = &sideband.attr;
    attr->mmap = attr->mmap2 = attr->comm = attr->comm_exec = attr->task = 1;
    attr->inherit = counters->inherits;
    attr->disabled = attr->enable_on_exec = counters->target->kind == TARGET_COMMAND;
    VEC_EACH (cpu, &counters->target->online_cpus) {
        struct ring ring;
        TRY(ring_open(&ring, &owner, *cpu, max_u64(RING_BYTES, (size_t)getpagesize()),
                      RING_COPIED));
        vec_push(&watch->rings, ring);
        VEC_EACH (tid, threads) {
            int fd;
            TRY(event_open(&sideband, *tid, *cpu, -1, &fd));
            vec_push(&watch->events, fd);
            if (ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring.fd) < 0)
                return error_errno("cannot direct sideband to its ring");
        }
    }
    return NULL;
}

void exec_watch_open(struct exec_watch *watch, const struct counters *counters,
                     int32_t workload_pid)
{
    const struct target *target = counters->target;
    if (geteuid() == 0 || target->kind == TARGET_CPUS || !counters->events->count)
        return;
    AUTO(idset_deinit) struct idset threads = {0};
    threads_of_processes(&target->pids, &threads);
    VEC_EACH (tid, &target->tids)
        idset_add(&threads, *tid);
    if (target->kind == TARGET_COMMAND)
        idset_add(&threads, workload_pid);
    if (threads.count && threads.count * target->online_cpus.count <= MAX_WATCH_EVENTS &&
        failed(open_events(watch, counters, &threads)))
        exec_watch_close(watch);
}

void exec_watch_read(struct exec_watch *watch)
{
    struct sideband_reader reader = exec_survey_reader(&watch->survey);
    VEC_EACH (ring, &watch->rings) {
        struct ring_span span = ring_take(ring, ring_head(ring), ring->size_bytes);
        sideband_read_bytes(&reader, ring_span_bytes(&span, &watch->joined), span.size_bytes,
                            &(uint64_t){0});
        watch->has_lost |=
            reader.has_seen_loss || ring_head(ring) - ring->tail + MARGIN_BYTES > ring->size_bytes;
        ring_release(ring, span.size_bytes);
    }
}

bool exec_watch_tell(struct exec_watch *watch, const struct environment *environment)
{
    VEC_EACH (fd, &watch->events)
        ioctl(*fd, PERF_EVENT_IOC_DISABLE, 0);
    exec_watch_read(watch);
    return !watch->has_lost && exec_survey_tell(&watch->survey, DETACHED_COUNTS, environment);
}

void exec_watch_close(struct exec_watch *watch)
{
    VEC_EACH (fd, &watch->events)
        close(*fd);
    VEC_EACH (ring, &watch->rings)
        ring_close(ring);
    vec_deinit(&watch->events);
    vec_deinit(&watch->rings);
    exec_survey_deinit(&watch->survey);
    buf_deinit(&watch->joined);
    *watch = (struct exec_watch){0};
}
