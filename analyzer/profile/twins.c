#include "analyzer/profile/twins.h"

#include "analyzer/input/core_kinds.h"
#include "common/text.h"

/* The name that an event would share with its twins, or NULL if it stays apart. */
static char *shared_name(const struct profile *profile, const struct filter *filter,
                         const char *name)
{
    /* Another recording may be of a machine whose cores are all alike. */
    if (!core_kind_length(name))
        return profile->inputs.count > 1 ? must_strdup(name) : NULL;
    VEC_EACH (wanted, &filter->events)
        if (text_starts_with(name, *wanted))
            return NULL;
    return twins_name(name);
}

/* An event may be in a recording twice, as in two groups, and then each has twins of its own. */
static bool has_taken(const struct event_list *events, const u32_vec *targets, uint32_t target,
                      const char *name)
{
    for (size_t i = target; i < targets->count; i++)
        if (targets->items[i] == target && !strcmp(events->items[i].name, name))
            return true;
    return false;
}

/* A group's modifiers are not in its members' names, and one kind of core may need a group. */
static size_t length_without_precision(const char *name)
{
    const char *colon = strrchr(name, ':');
    return colon && !colon[1 + strspn(colon + 1, "pP")] ? (size_t)(colon - name) : strlen(name);
}

static bool are_alike(const char *a, const char *b)
{
    size_t length = length_without_precision(a);
    return length == length_without_precision(b) && !strncmp(a, b, length);
}

static bool are_apart_by_kind(const struct event_list *events, uint32_t a, uint32_t b)
{
    const char *first = events->items[a].name, *second = events->items[b].name;
    size_t length = core_kind_length(first);
    return length && core_kind_length(second) && strncmp(first, second, length + 1) != 0;
}

static uint32_t first_twin(const struct event_list *events, const string_vec *names,
                           const u32_vec *targets, uint32_t event)
{
    for (uint32_t i = 0; names->items[event] && i < event; i++)
        if (targets->items[i] == i && names->items[i] &&
            (are_apart_by_kind(events, i, event) ? are_alike(names->items[i], names->items[event])
                                                 : !strcmp(names->items[i], names->items[event])) &&
            !has_taken(events, targets, i, events->items[event].name))
            return i;
    return event;
}

static void move_event(struct profile *profile, uint32_t from, uint32_t to, const char *name)
{
    struct tally *tally = &profile->tally;
    free(profile->events.items[to].name);
    profile->events.items[to].name = must_strdup(name);
    weight_add(&tally->events.items[to], tally->events.items[from]);
    tally->events.items[from] = (struct weight){0};
    tally->lists_event.items[to] |= tally->lists_event.items[from];
    tally->lists_event.items[from] = false;
}

void profile_merge_twins(struct profile *profile, const struct filter *filter)
{
    struct event_list *events = &profile->events;
    AUTO(string_vec_deinit) string_vec names = {0};
    AUTO(u32_vec_deinit) u32_vec targets = {0};
    bool has_twins = false;
    for (uint32_t event = 0; event < events->count; event++) {
        vec_push(&names, shared_name(profile, filter, events->items[event].name));
        uint32_t target = first_twin(events, &names, &targets, event);
        vec_push(&targets, target);
        has_twins |= target != event;
    }
    if (!has_twins)
        return;
    for (uint32_t event = 0; event < targets.count; event++) {
        if (targets.items[event] != event)
            move_event(profile, event, targets.items[event], names.items[event]);
        events->items[event].leader = targets.items[events->items[event].leader];
    }
    VEC_EACH (context, &profile->contexts)
        context->event = targets.items[context->event];
    timeline_move_events(&profile->timeline, targets.items);
}
