#include "analyzer/cli/counting/results.h"

#include <math.h>

#include "analyzer/cli/counting/top_down.h"
#include "common/map64.h"
#include "common/proc.h"
#include "common/sort.h"

enum { CACHE_MISS = PERF_COUNT_HW_CACHE_RESULT_MISS << 16 };

void series_add(struct series *series, double value)
{
    double difference = value - series->mean;
    series->mean += difference / (double)++series->count;
    series->squares += difference * (value - series->mean);
}

double series_error(const struct series *series)
{
    return series->count > 1
               ? sqrt(series->squares / (double)(series->count - 1) / (double)series->count)
               : 0;
}

static uint64_t key_of(const struct results *results, const struct cpu_place *place)
{
    return !results->is_grouped          ? 0
           : results->level == LEVEL_CPU ? (uint64_t)place->cpu
                                         : cpu_group_key(place, results->level);
}

void results_init(struct results *results, const struct idset *cpus)
{
    static const struct idset no_cpus = {0};
    if (results->is_by_thread)
        cpus = &no_cpus;
    AUTO(map64_deinit) struct map64 numbers = {0};
    VEC_EACH (cpu, cpus) {
        struct cpu_place place = results->is_grouped ? cpu_locate(*cpu) : (struct cpu_place){0};
        uint32_t number = map64_number(&numbers, key_of(results, &place));
        if (number == results->groups.count)
            vec_push(&results->groups,
                     (struct count_group){.key = key_of(results, &place), .place = place});
        results->groups.items[number].cpu_count++;
    }
    vec_sort_by_key(&results->groups);
    VEC_EACH (cpu, cpus) {
        struct cpu_place place = results->is_grouped ? cpu_locate(*cpu) : (struct cpu_place){0};
        map64_set(&results->group_of, (uint64_t)*cpu,
                  (uint32_t)vec_count_up_to(&results->groups, key_of(results, &place)) - 1);
    }
    results_clear(results);
}

void results_add_threads(struct results *results, const struct idset *threads)
{
    VEC_EACH (tid, threads) {
        if (!results->is_by_thread || map64_get(&results->group_of, (uint64_t)*tid) != NO_ID)
            continue;
        AUTO_FREE char *name = proc_text(*tid, "comm");
        map64_set(&results->group_of, (uint64_t)*tid, (uint32_t)results->groups.count);
        vec_push(
            &results->groups,
            (struct count_group){.thread = must_asprintf("%s-%d", name ? name : "unknown", *tid)});
        vec_extend(&results->cells, results->groups.count * results->events->count);
    }
}

/* One name that stands for an event on several PMUs, such as memory channels, is one row. */
static size_t find_sum(const struct results *results, size_t index)
{
    const struct event *events = results->events->items, *event = &events[index];
    size_t sum = index;
    for (size_t i = index; event->cpus.count && i-- > 0;) {
        if (strcmp(events[i].name, event->name) != 0)
            continue;
        if (sum != index && results->summed_in.items[i] != sum)
            break;
        if (events[i].attr.type == event->attr.type)
            return index; /* it was named again */
        sum = results->summed_in.items[i];
    }
    return sum;
}

void results_clear(struct results *results)
{
    results->cells.count = results->summed_in.count = results->runs_ns.count = 0;
    vec_extend(&results->cells, results->groups.count * results->events->count);
    for (size_t i = 0; i < results->events->count; i++) {
        size_t sum = find_sum(results, i);
        vec_push(&results->summed_in, sum);
    }
    results->elapsed_ns = (struct series){0};
}

void results_add(struct results *results, const struct counters *counters, uint64_t elapsed_ns)
{
    AUTO_FREE struct sum {
        double value, running_ns, enabled_ns;
        bool is_supported;
    } *sums = must_calloc(results->cells.count, sizeof(*sums));
    VEC_EACH (counter, &counters->opened) {
        int32_t id = results->is_by_thread ? counter->tid : counter->cpu;
        size_t group = results->is_by_thread || results->is_grouped
                           ? map64_get(&results->group_of, (uint64_t)id)
                           : 0;
        struct sum *sum =
            &sums[group * results->events->count + results->summed_in.items[counter->event]];
        sum->value +=
            results->is_unscaled ? (double)counter->latest.value : count_scaled(counter->latest);
        sum->running_ns += (double)counter->latest.running_ns;
        sum->enabled_ns += (double)counter->latest.enabled_ns;
        sum->is_supported = true;
    }
    for (size_t i = 0; i < results->cells.count; i++) {
        if (!sums[i].is_supported)
            continue;
        series_add(&results->cells.items[i].value, sums[i].value);
        series_add(&results->cells.items[i].running_ns, sums[i].running_ns);
        series_add(&results->cells.items[i].enabled_ns, sums[i].enabled_ns);
    }
    series_add(&results->elapsed_ns, (double)elapsed_ns);
    vec_push(&results->runs_ns, elapsed_ns);
    results_add_time(results, TIME_DURATION, (double)elapsed_ns);
}

void results_add_time(struct results *results, enum time_kind kind, double time_ns)
{
    for (size_t i = 0; results->groups.count && i < results->events->count; i++) {
        const struct event *event = &results->events->items[i];
        if (!event_is_time(event) || event->attr.config != kind)
            continue;
        struct result *result = result_of(results, 0, i);
        series_add(&result->value, time_ns);
        series_add(&result->running_ns, (double)*vec_last(&results->runs_ns));
    }
}

static int32_t first_cpu(const struct event *event)
{
    return event->cpus.count ? event->cpus.items[0] : -1;
}

/* The count of another event in the same group, for the same privileges and kind of core; or 0. */
static double companion(const struct results *results, size_t group, const struct event *like,
                        uint32_t type, uint32_t config)
{
    for (size_t i = 0; i < results->events->count; i++) {
        const struct perf_event_attr *attr = &results->events->items[i].attr;
        bool is_alike = type == PERF_TYPE_SOFTWARE ||
                        (attr->exclude_user == like->attr.exclude_user &&
                         attr->exclude_kernel == like->attr.exclude_kernel &&
                         (!results->events->items[i].cpus.count || !like->cpus.count ||
                          first_cpu(&results->events->items[i]) == first_cpu(like)));
        if (attr->type == type && (uint32_t)attr->config == config && is_alike)
            return result_of(results, group, i)->value.mean;
    }
    return 0;
}

struct rate results_rate(const struct results *results, size_t group, size_t event)
{
    static const struct {
        uint32_t config, base;
        const char *unit;
        bool is_percent;
    } ratios[] = {
        {PERF_COUNT_HW_INSTRUCTIONS, PERF_COUNT_HW_CPU_CYCLES, "insn per cycle", false},
        {PERF_COUNT_HW_BRANCH_MISSES, PERF_COUNT_HW_BRANCH_INSTRUCTIONS, "of all branches", true},
        {PERF_COUNT_HW_CACHE_MISSES, PERF_COUNT_HW_CACHE_REFERENCES, "of all cache refs", true},
        {PERF_COUNT_HW_STALLED_CYCLES_FRONTEND, PERF_COUNT_HW_CPU_CYCLES, "frontend cycles idle",
         true},
        {PERF_COUNT_HW_STALLED_CYCLES_BACKEND, PERF_COUNT_HW_CPU_CYCLES, "backend cycles idle",
         true},
    };
    static const char *const per_second[] = {"/sec", "K/sec", "M/sec", "G/sec"};
    const struct event *own = &results->events->items[event];
    const struct perf_event_attr *attr = &own->attr;
    uint32_t config = (uint32_t)attr->config;
    double value = results_value(results, group, event), base;
    struct rate share = top_down_share(results, group, event);
    if (share.unit)
        return share;
    if (event_counts_time(own))
        return (struct rate){value / fmax(results->elapsed_ns.mean, 1), "CPUs utilized", false};
    for (size_t i = 0; attr->type == PERF_TYPE_HARDWARE && i < ARRAY_SIZE(ratios); i++)
        if (config == ratios[i].config &&
            (base = companion(results, group, own, PERF_TYPE_HARDWARE, ratios[i].base)) > 0)
            return (struct rate){value / base * (ratios[i].is_percent ? 100 : 1), ratios[i].unit,
                                 ratios[i].is_percent};
    if (attr->type == PERF_TYPE_HW_CACHE && (config & CACHE_MISS) &&
        (base = companion(results, group, own, PERF_TYPE_HW_CACHE,
                          config & ~(uint32_t)CACHE_MISS)) > 0)
        return (struct rate){100 * value / base, "of all accesses", true};
    double cpu_ns =
        fmax(companion(results, group, own, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_TASK_CLOCK),
             companion(results, group, own, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK));
    if (cpu_ns <= 0 || own->unit)
        return (struct rate){0};
    if (attr->type == PERF_TYPE_HARDWARE && config == PERF_COUNT_HW_CPU_CYCLES)
        return (struct rate){value / cpu_ns, "GHz", false};
    size_t prefix = 0;
    for (value *= 1e9 / cpu_ns; value >= 1000 && prefix + 1 < ARRAY_SIZE(per_second); prefix++)
        value /= 1000;
    return (struct rate){value, per_second[prefix], false};
}

void results_deinit(struct results *results)
{
    VEC_EACH (group, &results->groups)
        free(group->thread);
    vec_deinit(&results->groups);
    vec_deinit(&results->summed_in);
    vec_deinit(&results->runs_ns);
    vec_deinit(&results->cells);
    map64_deinit(&results->group_of);
}
