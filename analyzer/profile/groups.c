#include "analyzer/profile/groups.h"

#include "analyzer/input/core_kinds.h"
#include "common/text.h"

#include <stdio.h>

struct event_group event_group_of(const struct profile *profile, uint32_t event)
{
    const struct event_list *events = &profile->events;
    bool has_groups = false;
    for (size_t i = 0; i < events->count; i++)
        has_groups |= events->items[i].leader != i;
    struct event_group group = {0};
    for (uint32_t i = 0; i < events->count; i++) {
        if (!profile->tally.events.items[i].samples ||
            (has_groups && events->items[i].leader != events->items[event].leader))
            continue;
        if (group.count == MAX_GROUP_EVENTS && i > event)
            break;
        group.count %= MAX_GROUP_EVENTS;
        group.events[group.count++] = i;
    }
    return group;
}

size_t event_group_place(const struct event_group *group, uint32_t event)
{
    size_t place = 0;
    while (place < group->count && group->events[place] != event)
        place++;
    return place;
}

/* Without its modifiers and its core's PMU. */
static char *short_name(const struct event *event)
{
    char *name = twins_name(event->name);
    name = name ? name : must_strdup(event->name);
    char *colon = strrchr(name, ':');
    if (colon && !colon[1 + strspn(colon + 1, "ukhpPGHSDIWe")])
        *colon = '\0';
    return name;
}

/* The place of a generic hardware event, which a PMU may offer under `alias`; or the count. */
static size_t find_generic(const struct profile *profile, const struct event_group *group,
                           uint32_t config, const char *const *aliases)
{
    for (size_t place = 0; place < group->count; place++) {
        const struct event *event = &profile->events.items[group->events[place]];
        if (event->attr.type == PERF_TYPE_HARDWARE && (uint32_t)event->attr.config == config)
            return place;
        AUTO_FREE char *name = short_name(event);
        for (const char *const *alias = aliases; *alias; alias++)
            if (!strcasecmp(name, *alias))
                return place;
    }
    return group->count;
}

struct ratios group_ratios(const struct profile *profile, const struct event_group *group)
{
    static const char *const cycle_names[] = {"cycles", "cpu-cycles", "cpu_cycles",
                                              "cpu_clk_unhalted.thread", NULL},
                             *const instruction_names[] = {"instructions", "inst_retired",
                                                           "inst_retired.any", NULL};
    size_t cycles = find_generic(profile, group, PERF_COUNT_HW_CPU_CYCLES, cycle_names),
           instructions =
               find_generic(profile, group, PERF_COUNT_HW_INSTRUCTIONS, instruction_names),
           base = cycles < group->count         ? cycles
                  : instructions < group->count ? instructions
                                                : 0;
    struct ratios ratios = {0};
    for (size_t place = 0; place < group->count; place++) {
        if (place == base)
            continue;
        size_t per = instructions < group->count && place != instructions ? instructions : base;
        const struct event *counted = &profile->events.items[group->events[place]],
                           *divisor = &profile->events.items[group->events[per]];
        bool is_rate = event_counts_time(divisor) && !event_counts_time(counted);
        AUTO_FREE char *above = short_name(counted), *below = short_name(divisor);
        AUTO_FREE char *heading = must_asprintf("%s/%s", place == instructions ? "insn" : above,
                                                is_rate               ? "ms"
                                                : per == instructions ? "insn"
                                                : per == cycles       ? "cycle"
                                                                      : below);
        AUTO_FREE char *inert = text_inert(heading);
        struct ratio *ratio = &ratios.items[ratios.count++];
        *ratio = (struct ratio){.counted = place, .per = per, .unit = is_rate ? NS_PER_MS : 1};
        snprintf(ratio->heading, sizeof(ratio->heading), "%s", inert);
    }
    return ratios;
}

void ratio_add_value(const struct ratio *ratio, const struct group_weights *weights,
                     struct buf *out)
{
    uint64_t divisor = weights->of[ratio->per].period;
    if (!divisor) {
        buf_add_char(out, '-');
        return;
    }
    double value = ratio->unit * (double)weights->of[ratio->counted].period / (double)divisor;
    buf_printf(out, "%.*f", value > 0 && value < 0.1 ? 5 : 2, value);
}
