#include "analyzer/profile/profile.h"

#include "analyzer/input/core_kinds.h"
#include "analyzer/profile/cells.h"
#include "analyzer/profile/counted.h"
#include "analyzer/profile/filtering.h"
#include "analyzer/profile/scan.h"
#include "analyzer/profile/trust.h"

static bool wants_inlined(const struct session *session, uint32_t details)
{
    bool wants_callers =
        (details & (DETAIL_CALLERS | DETAIL_CALLER_FRAMES)) && session_has_stacks(session);
    return !(details & DETAIL_NO_INLINED) && (wants_callers || (details & DETAIL_LINES));
}

/* Patterns are tried on inlined functions even where the view shows none. */
static struct error *name_frames(const struct profile *profile, struct session *session,
                                 uint32_t details, struct naming *naming)
{
    const struct naming_request request = {
        &profile->frames,
        &session->machine.objects,
        &session->locator,
        &session->jit,
        {.with_inlined = session->options->inlined != CHOICE_NO &&
                         (wants_inlined(session, details) || filter_has_patterns(&session->filter)),
         .with_lines = details & DETAIL_LINES,
         .with_full_paths = session->options->full_source_paths},
        session->kept_names.items};
    if (!session->recording.counted)
        return naming_run(naming, &request);
    counted_name(naming, profile, session, request.sources.with_inlined);
    return NULL;
}

struct error *profile_name_frames(const struct profile *profile, struct session *session,
                                  uint32_t details, struct naming *naming)
{
    TRY(name_frames(profile, session, details, naming));
    if (!filter_has_patterns(&session->filter))
        return NULL;
    AUTO(frame_filter_deinit) struct frame_filter marks = {0};
    TRY(frame_filter_build(&marks, naming,
                           &(struct frame_filter_request){.filter = &session->filter,
                                                          .frames = &profile->frames,
                                                          .objects = &profile->objects}));
    frame_filter_rename(&marks, naming, wants_inlined(session, details));
    return NULL;
}

static uint32_t name_thread(struct intern *strings, const struct intern *names, uint32_t name,
                            int32_t tid)
{
    AUTO_FREE char *made_up = name == NO_ID ? must_asprintf(":%d", tid) : NULL;
    return intern_string(strings, made_up ? made_up : intern_text(names, name));
}

static void name_threads(struct profile *profile, const struct intern *names)
{
    struct intern *strings = &profile->naming.strings;
    VEC_EACH (interval, &profile->slowest)
        interval->comm = name_thread(strings, names, interval->comm, interval->origin.tid);
    VEC_EACH (context, &profile->contexts) {
        context->comm = name_thread(strings, names, context->comm, context->tid);
        context->process = context->process == NO_ID
                               ? context->comm
                               : intern_string(strings, intern_text(names, context->process));
    }
}

static void name_core_kinds(struct profile *profile)
{
    struct intern *strings = &profile->naming.strings;
    AUTO_FREE uint32_t *kinds = must_calloc(profile->events.count, sizeof(*kinds));
    for (size_t i = 0; i < profile->events.count; i++) {
        const char *name = profile->events.items[i].name;
        size_t length = core_kind_length(name);
        kinds[i] = length ? intern_bytes(strings, name, length) : intern_string(strings, "[any]");
    }
    VEC_EACH (context, &profile->contexts)
        context->core_kind = kinds[context->event];
}

static void describe_input(struct profile *profile, const struct recording *recording)
{
    const struct features *features = &recording->features;
    struct profile_input input = {
        .name = must_strdup(recording->name),
        .host =
            intern_string(&profile->naming.strings, features->host ? features->host : "[unknown]"),
        .features.kernel_build_id = features->kernel_build_id};
    VEC_EACH (place, &features->topology) {
        vec_push(&input.features.topology, *place);
        input.cores_per_socket =
            (uint32_t)max_u64(input.cores_per_socket, (uint32_t)place->core + 1);
    }
    vec_push(&profile->inputs, input);
    VEC_EACH (event, &recording->events)
        vec_push(&profile->events,
                 (struct event){.name = must_strdup(event->name),
                                .filter = event->filter ? must_strdup(event->filter) : NULL,
                                .attr = event->attr,
                                .leader = event->leader});
}

static void filter_functions(struct profile *profile, const struct filter *filter)
{
    const struct naming *naming = &profile->naming;
    profile->passes_function = must_calloc(naming->functions.count, sizeof(bool));
    for (size_t i = 0; i < naming->functions.count; i++) {
        const struct function *function = &naming->functions.items[i];
        const struct object *object = &profile->objects.items[function->object];
        profile->passes_function[i] =
            !function_is_elided(function) &&
            (filter_admits(&filter->dsos, object->name) ||
             filter_admits(&filter->dsos, object->path)) &&
            filter_admits(&filter->symbols, name_of_function(naming, function));
    }
}

static void hide_unnamed(struct profile *profile)
{
    for (size_t i = 0; i < profile->naming.functions.count; i++)
        profile->passes_function[i] &= profile->naming.functions.items[i].quality >= NAME_UNCERTAIN;
}

static void list_events(struct profile *profile, const struct session *session,
                        const struct cell_plan *plan)
{
    for (size_t event = 0; event < profile->events.count; event++)
        vec_push(&profile->tally.lists_event,
                 plan->events.items[event].is_wanted &&
                     (profile->tally.events.items[event].samples ||
                      recording_lists_event(&session->recording, event)));
}

/* When samples were being taken, on the recording's clock. */
static struct span sampled_span(const struct profile *profile, const struct session *session)
{
    const struct summary *summary = &session->recording.summary;
    const struct scan_totals *totals = &profile->totals;
    if (summary->end_ns > summary->start_ns)
        return (struct span){summary->start_ns, summary->end_ns};
    return totals->samples && !session->recording.has_no_times
               ? (struct span){totals->first_ns, totals->last_ns}
               : (struct span){0};
}

static struct covered_time covered_time(const struct profile *profile,
                                        const struct session *session)
{
    const struct features *features = &session->recording.features;
    const struct filter *filter = &session->filter;
    struct span whole = sampled_span(profile, session), span = whole;
    if (filter->times.count)
        span = (struct span){whole.end, whole.begin};
    VEC_EACH (range, &filter->times) {
        span.begin = min_u64(span.begin, max_u64(range->from_ns, whole.begin));
        span.end = max_u64(span.end, min_u64(range->to_ns, whole.end));
    }
    return (struct covered_time){features->wall_ns && whole.end
                                     ? features->wall_ns + span.begin - features->clock_ns
                                     : features->wall_ns,
                                 span.end - min_u64(span.begin, span.end)};
}

struct error *profile_build(struct profile *profile, struct session *session, uint32_t details)
{
    return profile_build_keyed(profile, session, details, &(struct keying){0});
}

/* Stacks that were not read must not be judged. */
static void forget_unread_stacks(struct profile *profile, const struct cell_plan *plan)
{
    for (size_t event = 0; event < profile->events.count; event++)
        if (!plan->events.items[event].wants_callers)
            profile->events.items[event].attr.sample_type &=
                ~(uint64_t)(PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_STACK_USER);
}

struct error *profile_build_keyed(struct profile *profile, struct session *session,
                                  uint32_t details, const struct keying *keying)
{
    *profile = (struct profile){0};
    AUTO(cell_plan_deinit) struct cell_plan plan;
    TRY(cell_plan_init(&plan, keying, session));
    details |= keying->order ? sort_order_details(keying->order) : 0;
    bool has_patterns = filter_has_patterns(&session->filter);
    TRY(profile_scan_keyed(profile, session,
                           details | filtering_details(session, details, keying->counts_branches),
                           &plan));
    if (has_patterns)
        frame_filter_reserve(&profile->frames);
    profile->weight = keying->weight ? must_strdup(keying->weight) : NULL;
    TRY(name_frames(profile, session, details, &profile->naming));
    name_threads(profile, &session->machine.names);
    describe_input(profile, &session->recording);
    name_core_kinds(profile);
    objects_copy(&profile->objects, &session->machine.objects);
    filter_functions(profile, &session->filter);
    if (keying->hides_unnamed)
        hide_unnamed(profile);
    if (has_patterns)
        TRY(filtering_choose(profile, session));
    forget_unread_stacks(profile, &plan);
    struct span sampled = sampled_span(profile, session);
    profile->duration_ns = sampled.end - sampled.begin;
    profile->covered = covered_time(profile, session);
    profile->has_stacks = session_has_stacks(session);
    profile->has_event_filter = session->filter.events.count;
    tally_stacks(profile);
    list_events(profile, session, &plan);
    judge_trust(profile, session);
    if (has_patterns)
        filtering_hide(profile, session, wants_inlined(session, details));
    profile_settle_cells(profile, session, &plan);
    if (profile->details & DETAIL_STACK_NUMBERS)
        stack_numbers_build(
            &profile->stack_numbers,
            &(struct stack_numbers_request){&profile->parts, &profile->frames, &profile->naming,
                                            profile->passes_function, profile->threads});
    return filtering_redo_timeline(profile, session);
}

bool *profile_choose_events(const struct profile *profile, struct warnings *warnings)
{
    const struct event_list *events = &profile->events;
    bool *is_included = must_calloc(events->count, sizeof(bool));
    const char *first = NULL, *other = NULL;
    size_t left_out = 0;
    for (size_t i = 0; i < events->count; i++) {
        if (!profile->tally.events.items[i].samples)
            continue;
        is_included[i] = !first || profile->has_event_filter;
        left_out += !is_included[i];
        first = first ? first : events->items[i].name;
        other = other || is_included[i] ? other : events->items[i].name;
    }
    if (left_out)
        warn(warnings, "events-left-out",
             "showing only %s, one of %zu events with samples; choose with --event, as in '--event "
             "%s'",
             first, left_out + 1, other);
    return is_included;
}

void profile_deinit(struct profile *profile)
{
    frames_deinit(&profile->frames);
    vec_deinit(&profile->contexts);
    intern_deinit(&profile->cells);
    stack_parts_deinit(&profile->parts);
    VEC_EACH (durations, &profile->durations)
        durations_deinit(durations);
    vec_deinit(&profile->durations);
    slow_intervals_deinit(&profile->slowest);
    free(profile->weight);
    timeline_deinit(&profile->timeline);
    vec_deinit(&profile->slices);
    VEC_EACH (input, &profile->inputs) {
        free(input->name);
        features_deinit(&input->features);
    }
    vec_deinit(&profile->inputs);
    event_list_deinit(&profile->events);
    objects_deinit(&profile->objects);
    naming_deinit(&profile->naming);
    free(profile->passes_function);
    frame_filter_deinit(&profile->frame_filter);
    stack_numbers_deinit(&profile->stack_numbers);
    tally_deinit(&profile->tally);
    warnings_deinit(&profile->warnings);
    *profile = (struct profile){0};
}
