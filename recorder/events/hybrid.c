/* A processor with several kinds of core has a PMU for each, and an event belongs to one. */
#include "recorder/events/event.h"

#include "common/text.h"
#include "recorder/events/pmu.h"

enum { PMU_TYPE_SHIFT = 32 };

static bool needs_core_pmu(const struct event *event)
{
    uint32_t type = event->attr.type;
    return !event->cpus.count &&
           (type == PERF_TYPE_HARDWARE || type == PERF_TYPE_HW_CACHE || type == PERF_TYPE_RAW);
}

void event_bind_to_pmu(struct event *event, const struct core_pmu *pmu)
{
    /* Arm's kernel picks the PMU by the CPU, and only a new one takes a type in the config. */
    if (needs_core_pmu(event) && event->attr.type == PERF_TYPE_RAW)
        event->attr.type = pmu->type;
    else if (needs_core_pmu(event) && text_starts_with(pmu->name, "cpu_"))
        event->attr.config |= (uint64_t)pmu->type << PMU_TYPE_SHIFT;
    if (!event->cpus.count)
        VEC_EACH (cpu, &pmu->cpus)
            idset_add(&event->cpus, *cpu);
}

static void add_copy(struct event_list *list, const struct event *event, size_t leader,
                     const struct core_pmu *pmu)
{
    struct event copy = *event;
    int length = (int)strcspn(event->name, event->tracepoint ? "" : ":");
    copy.name = pmu ? must_asprintf("%s/%.*s/%s", pmu->name, length, event->name,
                                    event->name + length + (event->name[length] == ':'))
                    : must_strdup(event->name);
    copy.tracepoint = event->tracepoint ? must_strdup(event->tracepoint) : NULL;
    copy.filter = event->filter ? must_strdup(event->filter) : NULL;
    copy.source_of = event->source_of ? must_strdup(event->source_of) : NULL;
    copy.unit = event->unit ? must_strdup(event->unit) : NULL;
    copy.leader = leader;
    copy.cpus = (struct idset){0};
    VEC_EACH (cpu, &event->cpus)
        idset_add(&copy.cpus, *cpu);
    if (pmu)
        event_bind_to_pmu(&copy, pmu);
    vec_push(list, copy);
}

void event_list_split_hybrid(struct event_list *list)
{
    bool has_hardware = false;
    VEC_EACH (event, list)
        has_hardware |= needs_core_pmu(event);
    AUTO(core_pmus_deinit) core_pmu_vec pmus = {0};
    if (has_hardware)
        pmu_list_cores(list->pmu_root, &pmus);
    if (pmus.count < 2)
        return;
    struct event_list split = {.pmu_root = list->pmu_root};
    for (size_t first = 0, end; first < list->count; first = end) {
        bool must_split = false;
        for (end = first; end < list->count && list->items[end].leader == first; end++)
            must_split |= needs_core_pmu(&list->items[end]);
        for (size_t n = 0; n < (must_split ? pmus.count : 1); n++)
            for (size_t i = first, leader = split.count; i < end; i++)
                add_copy(&split, &list->items[i], leader, must_split ? &pmus.items[n] : NULL);
    }
    split.probes = list->probes;
    list->probes = (string_vec){0};
    event_list_deinit(list);
    *list = split;
}
