#include "format/event_names.h"

#include "common/text.h"

#include <inttypes.h>
#include <stdio.h>

struct generic_event {
    const char *name;
    uint32_t type;
    uint64_t config;
};

/* Where an event has two names, the usual one is first. */
static const struct generic_event generic_events[] = {
    {"cycles", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES},
    {"cpu-cycles", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES},
    {"instructions", PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS},
    {"cache-references", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_REFERENCES},
    {"cache-misses", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_MISSES},
    {"branches", PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_INSTRUCTIONS},
    {"branch-instructions", PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_INSTRUCTIONS},
    {"branch-misses", PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_MISSES},
    {"bus-cycles", PERF_TYPE_HARDWARE, PERF_COUNT_HW_BUS_CYCLES},
    {"stalled-cycles-frontend", PERF_TYPE_HARDWARE, PERF_COUNT_HW_STALLED_CYCLES_FRONTEND},
    {"idle-cycles-frontend", PERF_TYPE_HARDWARE, PERF_COUNT_HW_STALLED_CYCLES_FRONTEND},
    {"stalled-cycles-backend", PERF_TYPE_HARDWARE, PERF_COUNT_HW_STALLED_CYCLES_BACKEND},
    {"idle-cycles-backend", PERF_TYPE_HARDWARE, PERF_COUNT_HW_STALLED_CYCLES_BACKEND},
    {"ref-cycles", PERF_TYPE_HARDWARE, PERF_COUNT_HW_REF_CPU_CYCLES},
    {"cpu-clock", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK},
    {"task-clock", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_TASK_CLOCK},
    {"page-faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS},
    {"faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS},
    {"context-switches", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CONTEXT_SWITCHES},
    {"cs", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CONTEXT_SWITCHES},
    {"cpu-migrations", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_MIGRATIONS},
    {"migrations", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_MIGRATIONS},
    {"minor-faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS_MIN},
    {"major-faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS_MAJ},
    {"alignment-faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_ALIGNMENT_FAULTS},
    {"emulation-faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_EMULATION_FAULTS},
    {"dummy", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY},
    {"bpf-output", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_BPF_OUTPUT},
    {"cgroup-switches", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CGROUP_SWITCHES},
};

/* In the order of enum perf_hw_cache_id. */
static const char *const caches[] = {"L1-dcache", "L1-icache", "LLC", "dTLB",
                                     "iTLB",      "branch",    "node"};
/* By operation, then by result. */
static const char *const cache_outcomes[] = {"loads",        "load-misses", "stores",
                                             "store-misses", "prefetches",  "prefetch-misses"};

enum {
    OUTCOME_COUNT = ARRAY_SIZE(cache_outcomes),
    NAME_COUNT = ARRAY_SIZE(generic_events) + ARRAY_SIZE(caches) * OUTCOME_COUNT,
    NAME_BYTES = 32,
};

/* Generic and cache events as one list. `storage` may hold the name. */
static struct generic_event nth_event(size_t n, char storage[NAME_BYTES])
{
    if (n < ARRAY_SIZE(generic_events))
        return generic_events[n];
    n -= ARRAY_SIZE(generic_events);
    uint64_t cache = n / OUTCOME_COUNT, outcome = n % OUTCOME_COUNT;
    snprintf(storage, NAME_BYTES, "%s-%s", caches[cache], cache_outcomes[outcome]);
    return (struct generic_event){storage, PERF_TYPE_HW_CACHE,
                                  cache | outcome / 2 << 8 | outcome % 2 << 16};
}

bool event_name_lookup(const char *name, struct perf_event_attr *attr)
{
    char storage[NAME_BYTES];
    for (size_t n = 0; n < NAME_COUNT; n++) {
        struct generic_event event = nth_event(n, storage);
        if (strcasecmp(name, event.name) == 0) {
            attr->type = event.type;
            attr->config = event.config;
            return true;
        }
    }
    uint64_t config;
    if (*name++ != 'r' || !text_take_hex(&name, &config) || *name)
        return false;
    attr->type = PERF_TYPE_RAW;
    attr->config = config;
    return true;
}

void event_names_list(string_vec *names)
{
    char storage[NAME_BYTES];
    for (size_t n = 0; n < NAME_COUNT; n++)
        vec_push(names, must_strdup(nth_event(n, storage).name));
}

char *event_name_of(const struct perf_event_attr *attr)
{
    char storage[NAME_BYTES];
    for (size_t n = 0; n < NAME_COUNT; n++) {
        struct generic_event event = nth_event(n, storage);
        if (event.type == attr->type && event.config == attr->config)
            return must_strdup(event.name);
    }
    if (attr->type == PERF_TYPE_RAW)
        return must_asprintf("r%" PRIx64, (uint64_t)attr->config);
    return must_asprintf("type%u/config=%#" PRIx64 "/", attr->type, (uint64_t)attr->config);
}
