/* A processor with several kinds of core has a PMU for each, and an event belongs to one. */
#include "recorder/events/event.h"

#include "recorder/events/pmu.h"

static uint32_t event_pmu_type(const struct event *event)
{
    uint32_t type = event->attr.type;
    return type == PERF_TYPE_HARDWARE || type == PERF_TYPE_HW_CACHE
               ? (uint32_t)(event->attr.config >> PMU_TYPE_SHIFT)
               : type;
}

static void add_copy(struct event_list *list, const struct event *event, size_t leader,
                     const struct core_pmu *pmu)
{
    struct event copy = *event;
    pmu = event->cpus.count ? NULL : pmu;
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

/* A group cannot span PMUs, so it is repeated for each one that its members' names meant. */
static void add_for_each_meant(struct event_list *split, const struct event *group, size_t count,
                               const core_pmu_vec *cores)
{
    AUTO(idset_deinit) struct idset types = {0};
    for (size_t i = 0; i < count; i++) {
        if (!group[i].is_one_of_many || idset_has(&types, (int32_t)event_pmu_type(&group[i])))
            continue;
        uint32_t type = event_pmu_type(&group[i]);
        idset_add(&types, (int32_t)type);
        const struct core_pmu *core = NULL;
        VEC_EACH (pmu, cores)
            core = pmu->type == type ? pmu : core;
        for (size_t j = 0, leader = split->count; j < count; j++)
            if (!group[j].is_one_of_many || event_pmu_type(&group[j]) == type)
                add_copy(split, &group[j], leader, core);
    }
}

static void add_group(struct event_list *split, const struct event *group, size_t count,
                      const core_pmu_vec *cores)
{
    bool must_split = false;
    for (size_t i = 0; i < count; i++) {
        if (group[i].is_one_of_many) {
            add_for_each_meant(split, group, count, cores);
            return;
        }
        must_split |= cores->count > 1 && event_needs_core_pmu(&group[i]);
    }
    for (size_t n = 0; n < (must_split ? cores->count : 1); n++)
        for (size_t i = 0, leader = split->count; i < count; i++)
            add_copy(split, &group[i], leader, must_split ? &cores->items[n] : NULL);
}

void event_list_split_hybrid(struct event_list *list)
{
    bool may_split = false;
    VEC_EACH (event, list)
        may_split |= event_needs_core_pmu(event) || event->is_one_of_many;
    if (!may_split)
        return;
    AUTO(core_pmus_deinit) core_pmu_vec cores = {0};
    pmu_list_cores(list->pmu_root, &cores);
    struct event_list split = {0};
    for (size_t first = 0, end = 0; first < list->count; first = end) {
        while (++end < list->count && list->items[end].leader == first)
            continue;
        add_group(&split, &list->items[first], end - first, &cores);
    }
    VEC_EACH (event, list)
        event_deinit(event);
    free(list->items);
    list->items = split.items;
    list->count = split.count;
    list->capacity = split.capacity;
}
