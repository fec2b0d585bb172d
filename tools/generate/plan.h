/* What to generate, and the made-up host on which it happens. */
#pragma once

#include "format/layout.h"
#include "format/metadata.h"

#define START_NS (1000 * NS_PER_SECOND)

enum { MAX_LOAD = 256, PHASES = 64 };

struct plan {
    const char *output;
    uint64_t cpus, processes, duration_ns;
    uint64_t streams; /* CPU n's records are said to be those of CPU n % streams */
    uint64_t samples;
    struct idset lossy_cpus;
    bool has_call_graphs, is_compressed, is_perf_data;
};

static inline uint64_t sample_type_of(const struct plan *plan)
{
    return COMMON_SAMPLE_TYPE | PERF_SAMPLE_IP | PERF_SAMPLE_PERIOD |
           (plan->has_call_graphs ? PERF_SAMPLE_CALLCHAIN : 0) |
           (plan->is_perf_data ? PERF_SAMPLE_CPU : 0);
}

/* Where a CPU sits on a host with that many. */
struct cpu_place host_place(uint64_t cpus, uint64_t cpu);
/* How busy a CPU is, up to MAX_LOAD, in one of the PHASES equal parts of the recording. */
uint32_t host_load(uint64_t cpus, uint64_t cpu, uint32_t phase);
void host_describe(const struct plan *plan, struct features *features);

/* Every sample of a stream has this id. */
static inline uint64_t id_of_stream(uint64_t stream)
{
    return stream + 1;
}
