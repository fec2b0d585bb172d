#include "recorder/plan.h"

#include "common/file.h"
#include "common/map64.h"
#include "common/sort.h"
#include "common/text.h"
#include "common/units.h"
#include "recorder/sources.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/resource.h>
#include <unistd.h>

#define MIN_DEFAULT_RING_BYTES (64 * KIB)

#define MIN_FITTED_DUMP_BYTES (8 * KIB)

/*
 * A dump takes its whole size in the ring, however little of it is filled. The ring should hold
 * those of so many milliseconds, as its thread may be kept from a CPU, or wait for a file.
 */
enum { WANTED_MARGIN_MS = 60, LEAST_MARGIN_MS = 30, LEAST_FITTED_FREQUENCY = 250 };
/* The same for an event that comes at its own pace, in dumps. */
enum { WANTED_MARGIN_DUMPS = 512, LEAST_MARGIN_DUMPS = 32 };

/* Switches and system calls come a hundred thousand times a second, so their dumps are smaller. */
#define SOURCE_DUMP_BYTES (16 * KIB)
#define MIN_SOURCE_DUMP_BYTES (4 * KIB)
enum { SOURCE_MARGIN_DUMPS = 4096 };

/* By default, the rings of all CPUs together take no more than these parts of memory. */
enum { SAMPLE_MEMORY_DIVISOR = 64, SIDEBAND_MEMORY_DIVISOR = 256 };
enum { SPARE_DESCRIPTORS = 24, INITIAL_DESCRIPTOR_TABLE = 64 };

/* Lines of "CORE SOCKET NODE", one for each made-up CPU. They are dealt out over the real ones. */
static struct error *read_topology(struct plan *plan, const struct record_options *options)
{
    const struct idset *real = &options->target.online_cpus;
    AUTO(buf_deinit) struct buf text = {0};
    TRY(file_read(options->topology, 16 * MIB, &text));
    char *rest = buf_string(&text);
    for (const char *line; (line = text_next_line(&rest));) {
        AUTO(string_vec_deinit) string_vec words = {0};
        text_split(line, " \t", &words);
        uint64_t numbers[3] = {0};
        size_t cpu = plan->cpus.count, count = 0;
        while (count < min_u64(words.count, 3) &&
               parse_decimal(words.items[count], &numbers[count]) && numbers[count] < MAX_CPUS)
            count++;
        if (count != 3 || words.count != 3 || cpu == MAX_CPUS)
            return error_usage("%s: '%s' is not CORE SOCKET NODE, or there are over %d lines",
                               options->topology, line, MAX_CPUS);
        vec_push(&plan->cpus, (struct planned_cpu){{(int32_t)cpu, (int32_t)numbers[0],
                                                    (int32_t)numbers[1], (int32_t)numbers[2]},
                                                   real->items[cpu % real->count],
                                                   true,
                                                   true,
                                                   cpu >= real->count});
    }
    return plan->cpus.count >= real->count
               ? NULL
               : error_usage("%s has fewer CPUs than this machine", options->topology);
}

static void list_cpus(struct plan *plan, const struct target *target)
{
    AUTO(idset_deinit) struct idset cpus = {0};
    if (plan->is_per_cpu)
        cpus_read("present", &cpus);
    VEC_EACH (cpu, &target->online_cpus)
        idset_add(&cpus, *cpu);
    VEC_EACH (cpu, &cpus) {
        bool is_online = idset_has(&target->online_cpus, *cpu);
        vec_push(&plan->cpus, (struct planned_cpu){cpu_locate(*cpu), *cpu, is_online,
                                                   is_online ? idset_has(&target->cpus, *cpu)
                                                             : !target->has_chosen_cpus,
                                                   false});
    }
}

static uint64_t count_descriptors(const struct record_options *options, uint64_t cpus,
                                  uint64_t sampled_cpus, uint64_t threads, uint64_t sampled_threads)
{
    uint64_t on_cpus = 0;
    VEC_EACH (event, &options->events)
        on_cpus += event->is_on_all_cpus;
    uint64_t on_threads = options->events.count - on_cpus + options->switch_events;
    /* Every CPU has a ring and two files; one that is sampled has another ring and two more. */
    return SPARE_DESCRIPTORS + cpus * (3 + threads) +
           sampled_cpus * (3 + on_cpus + sampled_threads * on_threads);
}

static bool may_open_cpus(const struct target *target)
{
    AUTO(event_deinit) struct event probe = event_dummy("probe");
    AUTO_CLOSE int fd = -1;
    return !failed(event_open(&probe, -1, target->online_cpus.items[0], -1, &fd));
}

static struct error *plan_descriptors(struct plan *plan, const struct record_options *options)
{
    const struct target *target = &options->target;
    AUTO(idset_deinit) struct idset threads = {0}, sampled = {0};
    threads_of_processes(&target->processes, &threads);
    threads_of_processes(&target->pids, &sampled);
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) < 0)
        return error_errno("cannot read the limit on open files");
    plan->descriptor_limit = limit.rlim_cur;
    uint64_t cpus = options->topology ? plan->cpus.count : target->online_cpus.count,
             sampled_cpus = options->topology ? cpus : target->cpus.count,
             most = limit.rlim_cur + SPARE_DESCRIPTORS / 2;
    plan->descriptors = count_descriptors(options, cpus, sampled_cpus, max_u64(threads.count, 1),
                                          max_u64(sampled.count + target->tids.count, 1));
    plan->is_filtered = plan->descriptors > most && target->pids.count && !target->tids.count &&
                        !options->no_inherit && may_open_cpus(target);
    if (plan->is_filtered)
        plan->descriptors = count_descriptors(options, cpus, sampled_cpus, 1, 1);
    plan->is_per_cpu |= plan->is_filtered;
    if (plan->descriptors > most)
        return error_new("this needs about %" PRIu64 " open files, and the limit is %" PRIu64
                         "; raise it (ulimit -n), or record fewer events or threads",
                         plan->descriptors, plan->descriptor_limit);
    /* Once there are threads, each doubling of the table waits for an RCU grace period. */
    if (plan->descriptors > INITIAL_DESCRIPTOR_TABLE)
        close_pointee(&(int){fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC,
                                   (int)min_u64(plan->descriptors, limit.rlim_cur - 1))});
    return NULL;
}

static size_t default_ring_bytes(size_t wanted_bytes, size_t cpu_count, uint64_t divisor)
{
    uint64_t budget_bytes = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)getpagesize() / divisor;
    while (wanted_bytes > MIN_DEFAULT_RING_BYTES &&
           (uint64_t)wanted_bytes * cpu_count > budget_bytes)
        wanted_bytes /= 2;
    return max_u64(wanted_bytes, (size_t)getpagesize());
}

static uint64_t dumps_in_margin(const struct record_options *options, uint64_t frequency,
                                uint64_t margin_ms, uint64_t unpaced_dumps)
{
    enum { FEWEST = 4, HIGHEST_FREQUENCY = 100000 };
    uint64_t paced = 0, least = FEWEST;
    VEC_EACH (event, &options->events) {
        if (event_is_kernel_source(event))
            continue;
        if (!takes_common_frequency(event, options))
            least = max_u64(least, unpaced_dumps);
        else if (event_runs_on(event, options->target.online_cpus.items[0]))
            paced += min_u64(frequency, HIGHEST_FREQUENCY);
    }
    return max_u64(paced * margin_ms / 1000, least);
}

static bool has_source_stacks(const struct record_options *options)
{
    VEC_EACH (event, &options->events)
        if (options->call_graph && event_is_kernel_source(event) && !event->omits_stacks)
            return true;
    return false;
}

static size_t ring_bytes_for_sources(const struct record_options *options)
{
    if (has_source_stacks(options))
        return options->call_graph == CALL_GRAPH_FRAME_POINTER ? 32 * MIB : 128 * MIB;
    VEC_EACH (event, &options->events)
        if (event->source_of)
            return 16 * MIB;
    return 0;
}

static size_t ring_bytes_for_samples(const struct record_options *options)
{
    if (!record_options_unwind(options))
        return options->call_graph == CALL_GRAPH_DWARF || options->off_cpu || options->overwrite
                   ? 8 * MIB
               : !strcmp(options->output, "-") ? 4 * MIB
                                               : MIB;
    uint64_t size_bytes = 2 * MIB,
             dump_bytes =
                 options->stack_dump_bytes ? options->stack_dump_bytes : MAX_STACK_DUMP_BYTES,
             dumps = dumps_in_margin(options,
                                     options->frequency ? options->frequency : DEFAULT_FREQUENCY,
                                     WANTED_MARGIN_MS, WANTED_MARGIN_DUMPS);
    while (size_bytes < min_u64(dumps * dump_bytes, 128 * MIB))
        size_bytes *= 2;
    return size_bytes;
}

static uint32_t fit_source_dumps(const struct plan *plan, const struct record_options *options)
{
    if (options->stack_dump_bytes)
        return options->stack_dump_bytes;
    uint64_t dump_bytes = SOURCE_DUMP_BYTES;
    while (dump_bytes > MIN_SOURCE_DUMP_BYTES &&
           SOURCE_MARGIN_DUMPS * dump_bytes > plan->sample_ring_bytes)
        dump_bytes /= 2;
    return (uint32_t)dump_bytes;
}

void plan_fit_dumps(struct plan *plan, const struct record_options *options)
{
    plan->source_dump_bytes = has_source_stacks(options) ? fit_source_dumps(plan, options) : 0;
    plan->frequency = options->frequency ? options->frequency : DEFAULT_FREQUENCY;
    plan->stack_dump_bytes = options->stack_dump_bytes;
    if (!record_options_unwind(options))
        return;
    uint64_t dump_bytes = options->stack_dump_bytes ? options->stack_dump_bytes : 64 * KIB;
    while (!options->frequency && plan->frequency > LEAST_FITTED_FREQUENCY &&
           dumps_in_margin(options, plan->frequency, WANTED_MARGIN_MS, 0) * dump_bytes >
               plan->sample_ring_bytes)
        plan->frequency /= 2;
    uint64_t dumps = dumps_in_margin(options, plan->frequency, LEAST_MARGIN_MS, LEAST_MARGIN_DUMPS);
    while (!options->stack_dump_bytes && dump_bytes > MIN_FITTED_DUMP_BYTES &&
           dumps * dump_bytes > plan->sample_ring_bytes)
        dump_bytes /= 2;
    plan->stack_dump_bytes = (uint32_t)min_u64(dump_bytes, MAX_STACK_DUMP_BYTES);
}

/* Each offline CPU is a group of its own, at the end. */
static void make_groups(struct plan *plan, const struct record_options *options)
{
    /* Rings that overwrite themselves leave only sideband to drain. */
    enum cpu_level level = options->has_thread_level ? options->thread_level
                           : options->thread_count   ? LEVEL_CPU
                           : options->overwrite      ? LEVEL_NODE
                                                     : LEVEL_CORE;
    AUTO(keyed_vec_deinit) keyed_vec order = {0};
    for (size_t i = 0; i < plan->cpus.count; i++)
        vec_push(&order, (struct keyed){plan->cpus.items[i].is_online
                                            ? cpu_group_key(&plan->cpus.items[i].place, level)
                                            : UINT64_MAX,
                                        i});
    vec_sort_by_key(&order);
    uint64_t threads = min_u64(options->thread_count, plan->online_count), last_key = 0;
    for (size_t i = 0; i < order.count; i++) {
        uint64_t key = threads && i < plan->online_count ? i * threads / plan->online_count
                                                         : order.items[i].key;
        if (!i || key != last_key || key == UINT64_MAX)
            vec_push(&plan->groups, (struct drain_group){0});
        vec_push(&vec_last(&plan->groups)->members, (uint32_t)order.items[i].value);
        last_key = key;
    }
}

/*
 * A thread that the user asked for runs on its own CPUs. By default it has their whole node, where
 * it finds an idle CPU if there is one, and so takes nothing from the workload.
 * Returns whether any of its own is allowed.
 */
static bool place_group(const struct plan *plan, const struct record_options *options,
                        const struct idset *allowed, struct drain_group *group)
{
    VEC_EACH (member, &group->members)
        if (idset_has(allowed, plan->cpus.items[*member].real_cpu))
            idset_add(&group->near, plan->cpus.items[*member].real_cpu);
    bool has_own = group->near.count;
    int32_t node = plan->cpus.items[group->members.items[0]].place.node;
    if (options->has_thread_level || options->thread_count)
        return has_own;
    VEC_EACH (cpu, &plan->cpus)
        if (cpu->place.node == node && idset_has(allowed, cpu->real_cpu))
            idset_add(&group->near, cpu->real_cpu);
    return has_own;
}

static void place_groups(struct plan *plan, const struct record_options *options)
{
    AUTO(idset_deinit) struct idset allowed = {0};
    cpus_allowed(&allowed);
    VEC_EACH (group, &plan->groups) {
        bool has_own = place_group(plan, options, &allowed, group);
        group->starts_late = !plan->cpus.items[group->members.items[0]].is_online ||
                             (options->target.kind == TARGET_COMMAND && !has_own &&
                              !sources_reach_beyond_target(options));
    }
}

void plan_place_again(struct plan *plan, const struct record_options *options)
{
    AUTO(idset_deinit) struct idset allowed = {0};
    cpus_allowed(&allowed);
    VEC_EACH (group, &plan->groups)
        place_group(plan, options, &allowed, group);
}

struct error *plan_make(struct plan *plan, const struct record_options *options)
{
    *plan = (struct plan){.is_per_cpu = options->target.kind == TARGET_CPUS};
    if (options->topology)
        TRY(read_topology(plan, options));
    TRY(plan_descriptors(plan, options));
    if (!options->topology)
        list_cpus(plan, &options->target);
    VEC_EACH (cpu, &plan->cpus) {
        plan->online_count += cpu->is_online;
        plan->sampled_count += cpu->is_online && cpu->is_sampled;
    }
    plan->sample_ring_bytes = options->ring_bytes
                                  ? options->ring_bytes
                                  : default_ring_bytes(max_u64(ring_bytes_for_samples(options),
                                                               ring_bytes_for_sources(options)),
                                                       plan->sampled_count, SAMPLE_MEMORY_DIVISOR);
    plan->sideband_ring_bytes =
        default_ring_bytes(MIB, plan->online_count, SIDEBAND_MEMORY_DIVISOR);
    make_groups(plan, options);
    place_groups(plan, options);
    return NULL;
}

bool plan_shrink_rings(struct plan *plan, const struct record_options *options)
{
    /* Dumps need the room more, and sideband is read at every sweep. */
    uint64_t sideband_weight =
        record_options_unwind(options) && plan->sideband_ring_bytes > MIN_DEFAULT_RING_BYTES ? 8
                                                                                             : 1;
    size_t *larger = plan->sideband_ring_bytes * sideband_weight >= plan->sample_ring_bytes
                         ? &plan->sideband_ring_bytes
                         : &plan->sample_ring_bytes;
    if (*larger <= (size_t)getpagesize())
        return false;
    *larger /= 2;
    plan->rings_were_shrunk = true;
    return true;
}

void plan_deinit(struct plan *plan)
{
    VEC_EACH (group, &plan->groups) {
        vec_deinit(&group->members);
        idset_deinit(&group->near);
    }
    vec_deinit(&plan->groups);
    vec_deinit(&plan->cpus);
}
