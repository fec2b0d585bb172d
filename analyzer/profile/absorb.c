/* Several recordings as one: everything that another analysis numbered gets a number in the first.
 */
#include "analyzer/profile/analysis.h"

#include "common/parallel.h"

/* From the other's numbers to ours. */
struct renumbering {
    struct analysis *other;
    uint32_t input, first_frame;
    uint32_t *events, *objects, *functions, *contexts;
};

const struct features *analysis_features(const struct analysis *analysis, uint32_t input)
{
    return input ? &analysis->absorbed.items[input - 1] : &analysis->recording.features;
}

static uint32_t adopt_event(struct analysis *analysis, const struct analysis *other, uint32_t id)
{
    struct event_list *events = &analysis->recording.events;
    const struct event *event = &other->recording.events.items[id];
    uint32_t own = 0;
    while (own < events->count && strcmp(events->items[own].name, event->name) != 0)
        own++;
    if (own == events->count)
        vec_push(events, (struct event){
                             .name = must_strdup(event->name), .attr = event->attr, .leader = own});
    vec_extend(&analysis->tally.events, events->count);
    vec_extend(&analysis->tally.lists_event, events->count);
    weight_add(&analysis->tally.events.items[own], other->tally.events.items[id]);
    analysis->tally.lists_event.items[own] |= analysis_lists_event(other, id);
    return own;
}

static uint32_t adopt_string(struct intern *own, const struct intern *other, uint32_t id)
{
    return id < intern_count(other) ? intern_string(own, intern_text(other, id)) : NO_ID;
}

static void adopt_functions(struct analysis *analysis, const struct renumbering *to)
{
    struct naming *naming = &analysis->naming;
    const struct naming *other = &to->other->naming;
    analysis->passes_function = must_reallocarray(
        analysis->passes_function, naming->functions.count + other->functions.count, sizeof(bool));
    for (size_t id = 0; id < other->functions.count; id++) {
        struct function function = other->functions.items[id];
        function.name = adopt_string(&naming->strings, &other->strings, function.name);
        function.line = adopt_string(&naming->strings, &other->strings, function.line);
        function.object = to->objects[function.object];
        to->functions[id] = naming_add_function(naming, function);
        analysis->passes_function[to->functions[id]] = to->other->passes_function[id];
    }
}

static void adopt_frames(struct analysis *analysis, const struct renumbering *to)
{
    struct naming *naming = &analysis->naming;
    const struct analysis *other = to->other;
    uint32_t count = frames_count(&other->profile.frames),
             first_inlined = (uint32_t)naming->inlined.count;
    VEC_EACH (function, &other->naming.inlined)
        vec_push(&naming->inlined, to->functions[*function]);
    naming->frames =
        must_reallocarray(naming->frames, (size_t)to->first_frame + count, sizeof(*naming->frames));
    for (uint32_t id = 0; id < count; id++) {
        struct frame frame = frame_of(&other->profile.frames, id);
        frame.object = to->objects[frame.object];
        frame.flags += to->input * FRAME_INPUT;
        vec_push(&analysis->profile.frames.list, frame);
        struct frame_name name = other->naming.frames[id];
        name.function = to->functions[name.function];
        name.first_inlined += first_inlined;
        naming->frames[to->first_frame + id] = name;
    }
}

static void adopt_contexts(struct analysis *analysis, const struct renumbering *to)
{
    const struct analysis *other = to->other;
    for (uint32_t id = 0; id < intern_count(&other->profile.contexts); id++) {
        struct context context = context_of(&other->profile, id);
        context.event = to->events[context.event];
        context.comm = adopt_string(&analysis->machine.names, &other->machine.names, context.comm);
        context.process =
            adopt_string(&analysis->machine.names, &other->machine.names, context.process);
        context.input = to->input;
        to->contexts[id] = number_of_context(&analysis->profile.contexts, &context);
    }
}

static struct error *renumber_part(void *argument, size_t index, size_t worker)
{
    (void)worker;
    const struct renumbering *to = argument;
    struct intern *runs = &to->other->profile.parts.items[index].runs;
    for (uint32_t id = 0; id < intern_count(runs); id++) {
        uint32_t *run = runs->words.items + runs->positions.items[id];
        run[STACK_CONTEXT] = to->contexts[run[STACK_CONTEXT]];
        for (size_t i = run[STACK_DATA] == NO_ID ? STACK_LEAF : STACK_DATA;
             i < intern_length(runs, id); i++)
            run[i] += to->first_frame;
    }
    return NULL;
}

static void adopt_warnings(struct analysis *analysis, const struct analysis *other)
{
    struct warnings *warnings = &analysis->recording.warnings;
    for (size_t i = 0; !analysis->absorbed.count && i < warnings->count; i++) {
        AUTO_FREE char *plain = warnings->items[i].message;
        warnings->items[i].message = must_asprintf("%s: %s", analysis->recording.name, plain);
    }
    VEC_EACH (warning, &other->recording.warnings)
        warn(warnings, warning->code, "%s: %s", other->recording.name, warning->message);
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

void analysis_absorb(struct analysis *analysis, struct analysis *other)
{
    AUTO_FREE uint32_t *events = must_calloc(other->recording.events.count, sizeof(uint32_t));
    AUTO_FREE uint32_t *objects = must_calloc(other->machine.objects.count, sizeof(uint32_t));
    AUTO_FREE uint32_t *functions = must_calloc(other->naming.functions.count, sizeof(uint32_t));
    AUTO_FREE uint32_t *contexts =
        must_calloc(intern_count(&other->profile.contexts), sizeof(uint32_t));
    struct renumbering to = {other,
                             (uint32_t)analysis->absorbed.count + 1,
                             frames_count(&analysis->profile.frames),
                             events,
                             objects,
                             functions,
                             contexts};
    for (uint32_t id = 0; id < other->recording.events.count; id++)
        events[id] = adopt_event(analysis, other, id);
    for (size_t id = 0; id < other->machine.objects.count; id++) {
        const struct object *object = &other->machine.objects.items[id];
        objects[id] = objects_add(&analysis->machine.objects, &object->key, object->path, 0);
    }
    adopt_functions(analysis, &to);
    adopt_frames(analysis, &to);
    adopt_contexts(analysis, &to);
    error_free(parallel_run(analysis->threads, other->profile.parts.count, renumber_part, &to));
    VEC_EACH (part, &other->profile.parts)
        vec_push(&analysis->profile.parts, *part);
    other->profile.parts.count = 0;

    adopt_warnings(analysis, other);
    analysis->covered = join_times(analysis->covered, other->covered);
    analysis->tally.all.samples += other->tally.all.samples;
    vec_push(&analysis->absorbed, other->recording.features);
    other->recording.features = (struct features){0};
}
