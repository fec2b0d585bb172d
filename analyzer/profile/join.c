/* Several recordings as one: everything that another profile numbered gets a number in the first.
 */
#include "analyzer/profile/cells.h"

#include "common/parallel.h"

/* From the other's numbers to ours. */
struct renumbering {
    struct profile *other;
    uint32_t input;
    u32_vec events, objects, functions, frames, contexts;
};

static void renumbering_deinit(struct renumbering *to)
{
    vec_deinit(&to->events);
    vec_deinit(&to->objects);
    vec_deinit(&to->functions);
    vec_deinit(&to->frames);
    vec_deinit(&to->contexts);
}

static uint32_t adopt_event(struct profile *profile, const struct profile *other,
                            const u32_vec *adopted, uint32_t id)
{
    struct event_list *events = &profile->events;
    const struct event *event = &other->events.items[id];
    uint32_t own = 0;
    while (own < events->count && strcmp(events->items[own].name, event->name) != 0)
        own++;
    if (own == events->count)
        vec_push(events, (struct event){.name = must_strdup(event->name),
                                        .attr = event->attr,
                                        .leader = event->leader < id ? adopted->items[event->leader]
                                                                     : own});
    vec_extend(&profile->tally.events, events->count);
    vec_extend(&profile->tally.lists_event, events->count);
    weight_add(&profile->tally.events.items[own], other->tally.events.items[id]);
    vec_extend(&profile->tally.event_stacks, events->count);
    event_stacks_add(&profile->tally.event_stacks.items[own], other->tally.event_stacks.items[id]);
    profile->tally.lists_event.items[own] |= profile_lists_event(other, id);
    return own;
}

static uint32_t adopt_string(struct profile *profile, const struct profile *other, uint32_t id)
{
    return intern_string(&profile->naming.strings, intern_text(&other->naming.strings, id));
}

static void adopt_functions(struct profile *profile, struct renumbering *to)
{
    const struct naming *other = &to->other->naming;
    profile->passes_function =
        must_reallocarray(profile->passes_function,
                          profile->naming.functions.count + other->functions.count, sizeof(bool));
    for (uint32_t id = 0; id < other->functions.count; id++) {
        uint32_t own = naming_adopt_function(&profile->naming, other, id,
                                             to->objects.items[other->functions.items[id].object]);
        vec_push(&to->functions, own);
        profile->passes_function[own] = to->other->passes_function[id];
    }
}

static void adopt_frames(struct profile *profile, struct renumbering *to)
{
    struct naming *naming = &profile->naming;
    const struct profile *other = to->other;
    uint32_t count = frames_count(&other->frames), first_inlined = (uint32_t)naming->inlined.count;
    VEC_EACH (function, &other->naming.inlined)
        vec_push(&naming->inlined, to->functions.items[*function]);
    naming->frames = must_reallocarray(
        naming->frames, (size_t)frames_count(&profile->frames) + count, sizeof(*naming->frames));
    for (uint32_t id = 0; id < count; id++) {
        struct frame frame = frame_of(&other->frames, id);
        frame.object = to->objects.items[frame.object];
        frame.flags += to->input * FRAME_INPUT;
        struct frame_name name = other->naming.frames[id];
        name.function = to->functions.items[name.function];
        name.first_inlined += first_inlined;
        naming->frames[frames_count(&profile->frames)] = name;
        vec_push(&to->frames, frames_count(&profile->frames));
        vec_push(&profile->frames.list, frame);
    }
}

static void adopt_contexts(struct profile *profile, struct renumbering *to)
{
    VEC_EACH (each, &to->other->contexts) {
        struct context context = *each;
        context.event = to->events.items[context.event];
        context.comm = adopt_string(profile, to->other, context.comm);
        context.process = adopt_string(profile, to->other, context.process);
        context.core_kind = adopt_string(profile, to->other, context.core_kind);
        context.cells = profile_adopt_cells(profile, to->other, context.cells);
        context.input = to->input;
        vec_push(&to->contexts, (uint32_t)profile->contexts.count);
        vec_push(&profile->contexts, context);
    }
}

static struct error *renumber_part(void *argument, size_t index, size_t worker)
{
    (void)worker;
    const struct renumbering *to = argument;
    stacks_renumber(&to->other->parts.items[index], to->contexts.items, to->frames.items);
    return NULL;
}

static void adopt_warnings(struct profile *profile, const struct profile *other)
{
    struct warnings *warnings = &profile->warnings;
    for (size_t i = 0; profile->inputs.count == 1 && i < warnings->count; i++) {
        AUTO_FREE char *plain = warnings->items[i].message;
        warnings->items[i].message = must_asprintf("%s: %s", profile->inputs.items[0].name, plain);
    }
    VEC_EACH (warning, &other->warnings)
        warn(warnings, warning->code, "%s: %s", other->inputs.items[0].name, warning->message);
}

/* From the first start to the last end, where both are known. */
static struct covered_time join_times(struct covered_time a, struct covered_time b)
{
    if (!a.wall_ns || !b.wall_ns)
        return (struct covered_time){max_u64(a.wall_ns, b.wall_ns),
                                     max_u64(a.length_ns, b.length_ns)};
    uint64_t wall_ns = min_u64(a.wall_ns, b.wall_ns);
    return (struct covered_time){
        wall_ns, max_u64(a.wall_ns + a.length_ns, b.wall_ns + b.length_ns) - wall_ns};
}

static void adopt_samples(struct profile *profile, struct profile *other, size_t input)
{
    AUTO(renumbering_deinit)
    struct renumbering to = {.other = other, .input = (uint32_t)input};
    vec_reserve(&to.events, other->events.count);
    vec_reserve(&to.objects, other->objects.count);
    vec_reserve(&to.functions, other->naming.functions.count);
    for (uint32_t id = 0; id < other->events.count; id++) {
        uint32_t own = adopt_event(profile, other, &to.events, id);
        vec_push(&to.events, own);
    }
    VEC_EACH (object, &other->objects)
        vec_push(&to.objects, objects_add(&profile->objects, &object->key, object->path, 0));
    adopt_functions(profile, &to);
    adopt_frames(profile, &to);
    adopt_contexts(profile, &to);
    error_free(parallel_run(profile->threads, other->parts.count, renumber_part, &to));
    VEC_EACH (part, &other->parts)
        vec_push(&profile->parts, *part);
    other->parts.count = 0;
    profile->covered = join_times(profile->covered, other->covered);
    profile->tally.all.samples += other->tally.all.samples;
}

void profile_extend(struct profile *profile, struct profile *other)
{
    adopt_samples(profile, other, profile->inputs.count - 1);
    if (profile->inputs.count > 1)
        adopt_warnings(profile, other);
    else
        warnings_add_all(&profile->warnings, &other->warnings);
}

void profile_join(struct profile *profile, struct profile *other)
{
    adopt_samples(profile, other, profile->inputs.count);
    adopt_warnings(profile, other);
    vec_push(&profile->inputs, other->inputs.items[0]);
    vec_last(&profile->inputs)->host = adopt_string(profile, other, other->inputs.items[0].host);
    other->inputs.count = 0;
}
