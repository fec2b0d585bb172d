#include "analyzer/cli/counting/results.h"

#include <math.h>

#include "common/map64.h"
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
    AUTO(map64_deinit) struct map64 numbers = {0};
    VEC_EACH (cpu, cpus) {
        struct cpu_place place = results->is_grouped ? cpu_locate(*cpu) : (struct cpu_place){0};
        uint32_t number = map64_number(&numbers, key_of(results, &place));
        if (number == results->groups.count)
            vec_push(&results->groups, (struct cpu_group){key_of(results, &place), place, 0});
        results->groups.items[number].cpu_count++;
    }
    vec_sort_by_key(&results->groups);
    VEC_EACH (cpu, cpus) {
        struct cpu_place place = results->is_grouped ? cpu_locate(*cpu) : (struct cpu_place){0};
        map64_set(&results->group_of_cpu, (uint64_t)*cpu,
                  (uint32_t)vec_count_up_to(&results->groups, key_of(results, &place)) - 1);
    }
    results_clear(results);
}

void results_clear(struct results *results)
{
    results->cells.count = 0;
    vec_extend(&results->cells, results->groups.count * results->events->count);
    results->elapsed_ns = (struct series){0};
}

void results_add(struct results *results, const struct counters *counters, uint64_t elapsed_ns)
{
    AUTO_FREE struct sum {
        double value, running_ns, enabled_ns;
        bool is_supported;
    } *sums = must_calloc(results->cells.count, sizeof(*sums));
    VEC_EACH (counter, &counters->opened) {
        size_t group =
            counter->cpu < 0 ? 0 : map64_get(&results->group_of_cpu, (uint64_t)counter->cpu);
        struct sum *sum = &sums[group * results->events->count + counter->event];
        /* A task's counter for one CPU, or one kind of core, rests while the task is on another. */
        bool is_partial = counters->target->kind != TARGET_CPUS &&
                          (counter->cpu >= 0 || results->events->items[counter->event].cpus.count);
        sum->value += results->is_unscaled || is_partial ? (double)counter->latest.value
                                                         : count_scaled(counter->latest);
        sum->running_ns += (double)counter->latest.running_ns;
        sum->enabled_ns +=
            (double)(is_partial ? counter->latest.running_ns : counter->latest.enabled_ns);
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
}

/* The count of another event in the same group, for the same privileges and kind of core; or 0. */
static double companion(const struct results *results, size_t group,
                        const struct perf_event_attr *like, uint32_t type, uint32_t config)
{
    for (size_t i = 0; i < results->events->count; i++) {
        const struct perf_event_attr *attr = &results->events->items[i].attr;
        bool is_alike =
            type == PERF_TYPE_SOFTWARE || (attr->exclude_user == like->exclude_user &&
                                           attr->exclude_kernel == like->exclude_kernel &&
                                           attr->config >> 32 == like->config >> 32);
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
    const struct perf_event_attr *attr = &results->events->items[event].attr;
    uint32_t config = (uint32_t)attr->config;
    double value = result_of(results, group, event)->value.mean, base;
    if (event_counts_time(&results->events->items[event]))
        return (struct rate){value / fmax(results->elapsed_ns.mean, 1), "CPUs utilized", false};
    for (size_t i = 0; attr->type == PERF_TYPE_HARDWARE && i < ARRAY_SIZE(ratios); i++)
        if (config == ratios[i].config &&
            (base = companion(results, group, attr, PERF_TYPE_HARDWARE, ratios[i].base)) > 0)
            return (struct rate){value / base * (ratios[i].is_percent ? 100 : 1), ratios[i].unit,
                                 ratios[i].is_percent};
    if (attr->type == PERF_TYPE_HW_CACHE && (config & CACHE_MISS) &&
        (base = companion(results, group, attr, PERF_TYPE_HW_CACHE,
                          config & ~(uint32_t)CACHE_MISS)) > 0)
        return (struct rate){100 * value / base, "of all accesses", true};
    double cpu_ns =
        fmax(companion(results, group, attr, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_TASK_CLOCK),
             companion(results, group, attr, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK));
    if (cpu_ns <= 0 || results->events->items[event].unit)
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
    vec_deinit(&results->groups);
    vec_deinit(&results->cells);
    map64_deinit(&results->group_of_cpu);
}
