#include "tools/generate/plan.h"

#include "common/map64.h"

enum { CORES_PER_SOCKET = 64, CORES_PER_NODE = 32 };

/* As on x86, the second threads of all cores follow the first ones. */
struct cpu_place host_place(uint64_t cpus, uint64_t cpu)
{
    int32_t core = (int32_t)(cpus > 2 ? cpu % ((cpus + 1) / 2) : cpu);
    return (struct cpu_place){(int32_t)cpu, core % CORES_PER_SOCKET, core / CORES_PER_SOCKET,
                              core / CORES_PER_NODE};
}

/* A wave passes from node to node. A few CPUs are always busy, and all stall once. */
uint32_t host_load(uint64_t cpus, uint64_t cpu, uint32_t phase)
{
    if (cpu % 97 == 5)
        return MAX_LOAD;
    if (phase == PHASES * 2 / 3)
        return MAX_LOAD / 32;
    int32_t wave = ((int32_t)phase + 3 * host_place(cpus, cpu).node) % 32;
    return (uint32_t)(32 + 11 * abs(wave - 16)) + (uint32_t)(hash_u64(cpu * PHASES + phase) % 48);
}

void host_describe(const struct plan *plan, struct features *features)
{
    *features = (struct features){.format_version = FORMAT_VERSION,
                                  .producer = must_strdup("dotperf-generate"),
                                  .host = must_strdup("generated"),
                                  .arch = must_strdup("x86_64"),
                                  .kernel_release = must_strdup("6.1.0-generated"),
                                  .is_big_endian = HOST_IS_BIG_ENDIAN,
                                  .clock = must_strdup("monotonic"),
                                  .clock_ns = START_NS,
                                  .wall_ns = 1700000000 * NS_PER_SECOND,
                                  .target = must_strdup("cpus"),
                                  .has_build_id_maps = true,
                                  .max_stack_frames = 127,
                                  .sample_ring_bytes = 512 * KIB,
                                  .sideband_ring_bytes = 64 * KIB};
    if (plan->is_compressed)
        vec_push(&features->requires, must_strdup(REQUIRES_ZSTD));
    for (uint64_t cpu = 0; cpu < plan->streams; cpu++) {
        vec_push(&features->topology, host_place(plan->streams, cpu));
        idset_add(&features->sampled_cpus, (int32_t)cpu);
    }
}
