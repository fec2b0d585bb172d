#include "tools/generate/simulation.h"

#include "common/map64.h"
#include "tools/generate/processes.h"

#define LONGEST_DRAIN_NS (250 * NS_PER_MS)
#define MAX_UNDRAINED_SAMPLES (UINT64_C(1) << 20)

enum {
    MAX_RUN_SAMPLES = 32, /* of one thread, before another gets the CPU */
    PLACES = 4,           /* the addresses that are sampled in each function */
    MAX_CHAIN = 32,
    MEAN_CHAIN = 10,
    LOSSES = 4, /* on each lossy CPU */
};

struct cpu {
    struct process running;
    int32_t tid;
    uint32_t samples_left, load;
    uint64_t job, job_ready_ns; /* 0: it has had none yet */
};

struct simulation {
    const struct plan *plan;
    struct totals *totals;
    struct writer writer;
    struct image images[IMAGES];
    struct cpu *cpus;
    uint64_t random, jobs_started, next_job_ns, next_job_cpu;
};

static void simulation_deinit(struct simulation *simulation)
{
    writer_deinit(&simulation->writer);
    free(simulation->cpus);
}

static uint64_t next_random(struct simulation *simulation)
{
    return hash_u64(hash_u64(simulation->random += UINT64_C(0x9e3779b97f4a7c15)));
}

/* Jobs start at even intervals, on each CPU in turn, and each ends the one before it there. */
static void start_jobs(struct simulation *simulation, uint64_t until_ns)
{
    const struct plan *plan = simulation->plan;
    const uint64_t services = service_count(plan), jobs = plan->processes - services;
    while (simulation->jobs_started < jobs && simulation->next_job_ns <= until_ns) {
        uint64_t index = simulation->next_job_cpu, time_ns = simulation->next_job_ns;
        struct cpu *cpu = &simulation->cpus[index];
        if (cpu->job) {
            const struct process old = process_of(plan, cpu->job);
            write_job_exit(&simulation->writer, &old, index, max_u64(time_ns, cpu->job_ready_ns));
        }
        cpu->job = services + simulation->jobs_started++;
        cpu->job_ready_ns = time_ns + JOB_START_NS;
        cpu->samples_left = 0;
        const struct process job = process_of(plan, cpu->job);
        write_job_start(&simulation->writer, simulation->images, &job, index, time_ns);
        simulation->next_job_cpu = index + 1 < plan->cpus ? index + 1 : 0;
        simulation->next_job_ns += plan->duration_ns / jobs;
    }
}

/* A CPU runs its job or a service. Each thread of a service has a CPU of its own, if it can. */
static void schedule(struct simulation *simulation, uint64_t index, uint64_t time_ns)
{
    const struct plan *plan = simulation->plan;
    struct cpu *cpu = &simulation->cpus[index];
    uint64_t random = next_random(simulation), threads = service_count(plan) * SERVICE_THREADS;
    uint64_t own_threads = max_u64(1, (threads + plan->cpus - 1 - index) / plan->cpus);
    uint64_t thread = (index + (random >> 16) % own_threads * plan->cpus) % threads;
    bool runs_job = cpu->job && time_ns >= cpu->job_ready_ns && (random & 0x300);
    cpu->running = process_of(plan, runs_job ? cpu->job : thread / SERVICE_THREADS);
    cpu->tid = cpu->running.pid + (int32_t)(thread % cpu->running.thread_count);
    cpu->samples_left = 1 + (uint32_t)(random % MAX_RUN_SAMPLES);
}

/* Function n is called by function n / 2 of its image, and so on down to function 0. */
static uint32_t add_calls(uint64_t *chain, uint32_t length, uint64_t text, uint64_t function,
                          uint64_t offset)
{
    for (;; function /= 2, offset = FUNCTION_BYTES / 2) {
        chain[length++] = text + function * FUNCTION_BYTES + offset;
        if (!function)
            return length;
    }
}

/* The program calls the libraries, and libc the kernel. `map` is NO_ID for the kernel. */
static uint32_t make_chain(uint64_t *chain, const struct process *process, uint32_t map,
                           uint64_t function, uint64_t offset)
{
    uint32_t length = 0;
    if (map == NO_ID) {
        chain[length++] = PERF_CONTEXT_KERNEL;
        length = add_calls(chain, length, KERNEL_TEXT + TEXT_OFFSET, function, offset);
        map = MAP_OF_LIBC;
        function %= 8;
        offset = FUNCTION_BYTES / 2;
    }
    chain[length++] = PERF_CONTEXT_USER;
    length = add_calls(chain, length, process->maps[map].text, function, offset);
    return map == MAP_OF_PROGRAM ? length
                                 : add_calls(chain, length, process->maps[MAP_OF_PROGRAM].text,
                                             (uint64_t)map * 3, FUNCTION_BYTES / 2);
}

static void take_sample(struct simulation *simulation, uint64_t index, uint64_t time_ns)
{
    const struct plan *plan = simulation->plan;
    struct cpu *cpu = &simulation->cpus[index];
    if (!cpu->samples_left)
        schedule(simulation, index, time_ns);
    cpu->samples_left--;
    const struct process *process = &cpu->running;
    const uint64_t random = next_random(simulation), stream = index % plan->streams;
    /* A quarter are in the kernel and half in the program. Low functions are the hot ones. */
    uint32_t map = (random & 3) == 0   ? NO_ID
                   : (random & 3) == 1 ? 1 + (uint16_t)(random >> 2) % (process->map_count - 1)
                                       : MAP_OF_PROGRAM;
    uint64_t function = (random >> 20) % FUNCTIONS >> (random >> 30) % 6;
    uint64_t offset = 8 + (random >> 60) % PLACES * 24, chain[MAX_CHAIN];
    uint64_t text = map == NO_ID ? KERNEL_TEXT + TEXT_OFFSET : process->maps[map].text;
    const struct sample sample = {
        .origin = {time_ns, process->pid, cpu->tid, (int32_t)stream},
        .ip = text + function * FUNCTION_BYTES + offset,
        .period = simulation->totals->period_ns,
        .cpu_mode = map == NO_ID ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER,
        .callchain_length =
            plan->has_call_graphs ? make_chain(chain, process, map, function, offset) : 0,
        .callchain = (const uint8_t *)chain};
    sample_encode(&simulation->writer.rings[stream].samples, sample_type_of(plan),
                  id_of_stream(stream), &sample);
    struct totals *totals = simulation->totals;
    totals->samples++;
    totals->by_stream.items[stream]++;
    totals->by_program[process->maps[MAP_OF_PROGRAM].image]++;
    totals->by_function[map == NO_ID ? IMAGE_KERNEL : process->maps[map].image][function]++;
}

static void lose_samples(struct simulation *simulation, uint64_t time_ns)
{
    const struct plan *plan = simulation->plan;
    VEC_EACH (cpu, &plan->lossy_cpus) {
        uint64_t stream = (uint64_t)*cpu % plan->streams;
        struct rings *rings = &simulation->writer.rings[stream];
        const struct side_record side = {.type = PERF_RECORD_LOST,
                                         .origin = {time_ns, 0, 0, (int32_t)stream},
                                         .lost = 1 + hash_u64(time_ns + *cpu) % 100};
        side_record_encode(&rings->samples, sample_type_of(plan), id_of_stream(stream), &side);
        rings->summary.lost += side.lost;
        simulation->totals->lost_by_stream.items[stream] += side.lost;
    }
}

uint64_t samples_in(const struct plan *plan, uint64_t size_bytes)
{
    uint64_t words = 6 + plan->is_perf_data + (plan->has_call_graphs ? MEAN_CHAIN : 0);
    return max_u64(1, size_bytes / (words * sizeof(uint64_t)));
}

/* Every CPU's timer ticks at one rate. A tick is a sample as often as the CPU's load says. */
struct clock {
    uint64_t ticks_per_phase, period_ns, ticks_per_drain;
    uint64_t total_load; /* over all ticks of all CPUs */
};

static struct clock clock_for(const struct plan *plan)
{
    uint64_t load = 0;
    for (uint32_t phase = 0; phase < PHASES; phase++)
        for (uint64_t cpu = 0; cpu < plan->cpus; cpu++)
            load += host_load(plan->cpus, cpu, phase);
    struct clock clock = {.ticks_per_phase = plan->samples * MAX_LOAD / max_u64(load, 1) + 1};
    clock.total_load = load * clock.ticks_per_phase;
    clock.period_ns = plan->duration_ns / (clock.ticks_per_phase * PHASES);
    clock.ticks_per_drain = max_u64(1, min_u64(LONGEST_DRAIN_NS / max_u64(clock.period_ns, 1),
                                               MAX_UNDRAINED_SAMPLES / max_u64(plan->cpus, 64)));
    return clock;
}

static struct error *run(struct simulation *simulation, struct clock clock)
{
    const struct plan *plan = simulation->plan;
    uint64_t credit = 0; /* carrying it over makes the number of samples exact */
    for (uint64_t tick = 0; tick < clock.ticks_per_phase * PHASES; tick++) {
        const uint64_t time_ns = START_NS + 1 + tick * clock.period_ns;
        const uint32_t phase = (uint32_t)(tick / clock.ticks_per_phase);
        if (tick % clock.ticks_per_phase == 0) {
            for (uint64_t cpu = 0; cpu < plan->cpus; cpu++)
                simulation->cpus[cpu].load = host_load(plan->cpus, cpu, phase);
            if (phase % (PHASES / LOSSES) == PHASES / LOSSES / 2)
                lose_samples(simulation, time_ns);
        }
        for (uint64_t cpu = 0; cpu < plan->cpus; cpu++) {
            credit += simulation->cpus[cpu].load * plan->samples;
            if (credit < clock.total_load)
                continue;
            credit -= clock.total_load;
            uint64_t sample_ns = time_ns + clock.period_ns / plan->cpus * cpu;
            start_jobs(simulation, sample_ns);
            take_sample(simulation, cpu, sample_ns);
        }
        start_jobs(simulation, time_ns + clock.period_ns - 1);
        if ((tick + 1) % clock.ticks_per_drain == 0)
            TRY(writer_drain(&simulation->writer, time_ns + clock.period_ns - 1));
    }
    start_jobs(simulation, UINT64_MAX);
    return writer_finish(&simulation->writer);
}

struct error *simulate(const struct plan *plan, struct totals *totals)
{
    const struct clock clock = clock_for(plan);
    if (!clock.period_ns)
        return error_usage("so many samples do not fit in that time; give a longer --duration");
    totals->period_ns = clock.period_ns;
    vec_extend(&totals->by_stream, plan->streams);
    vec_extend(&totals->lost_by_stream, plan->streams);
    AUTO(simulation_deinit)
    struct simulation simulation = {.plan = plan,
                                    .totals = totals,
                                    .cpus = must_calloc(plan->cpus, sizeof(struct cpu)),
                                    .next_job_ns = START_NS + 1};
    for (uint32_t i = 0; i < IMAGES; i++)
        simulation.images[i] = image_of(i);
    TRY(writer_open(&simulation.writer, plan, clock.period_ns));
    for (uint64_t i = 0; i < service_count(plan); i++) {
        const struct process service = process_of(plan, i);
        write_service(&simulation.writer, simulation.images, &service);
    }
    return run(&simulation, clock);
}

void totals_deinit(struct totals *totals)
{
    vec_deinit(&totals->by_stream);
    vec_deinit(&totals->lost_by_stream);
}
