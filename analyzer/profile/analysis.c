#include "analyzer/profile/analysis.h"

#include "analyzer/derived/off_cpu.h"
#include "analyzer/samples/detached.h"
#include "analyzer/samples/sideband.h"
#include "common/parallel.h"

#include <unistd.h>

enum { MAX_IDLE_RUNS = 8 };

static void tally_deinit(struct tally *tally)
{
    vec_deinit(&tally->lists_event);
    vec_deinit(&tally->events);
    vec_deinit(&tally->objects);
    *tally = (struct tally){0};
}

static struct error *check_readable(const char *option, const char *path)
{
    return path && access(path, R_OK) < 0 ? error_errno("%s: cannot read %s", option, path) : NULL;
}

static void set_up_resolvers(struct analysis *analysis)
{
    const struct recording *recording = &analysis->recording;
    struct resolver_setup *setup = &analysis->resolver_setup;
    analysis->jit = (struct jit){.recording = recording,
                                 .machine = &analysis->machine,
                                 .symfs = analysis->options->symbols.symfs,
                                 .lock = PTHREAD_MUTEX_INITIALIZER};
    *setup = (struct resolver_setup){.machine = &analysis->machine,
                                     .filter = &analysis->options->filter,
                                     .max_stack_frames = recording->features.max_stack_frames,
                                     .jit = &analysis->jit};
    if (recording->features.is_in_pid_namespace)
        setup->idle_code = &analysis->idle_code;
    VEC_EACH (event, &recording->events)
        if (!setup->architecture && (event->attr.sample_type & PERF_SAMPLE_STACK_USER))
            setup->architecture =
                architecture_of(recording->features.arch, event->attr.sample_regs_user);
    if (setup->architecture)
        setup->rules =
            rule_book_create(&analysis->machine.objects, &analysis->locator, setup->architecture);
}

struct error *analysis_open(struct analysis *analysis, struct read_options *options)
{
    analysis->options = options;
    analysis->threads =
        options->threads ? min_u64(options->threads, MAX_THREADS) : parallel_default_threads();
    TRY(check_readable("--symfs", options->symbols.symfs));
    TRY(check_readable("--kallsyms", options->symbols.kallsyms));
    VEC_EACH (directory, &options->symbols.debug_dirs)
        TRY(check_readable("--debug-dir", *directory));
    return recording_open(&analysis->recording, options->input, analysis->threads);
}

struct error *analysis_model(struct analysis *analysis)
{
    struct read_options *options = analysis->options;
    TRY(filter_bind_events(&options->filter, &analysis->recording.events));
    locator_init(&analysis->locator, &analysis->recording, &options->symbols);
    machine_init(&analysis->machine);
    if (analysis->recording.features.process_filter.count)
        analysis->machine.chosen = &analysis->recording.features.process_filter;
    TRY(sideband_load(&analysis->recording, &analysis->machine, &analysis->loss.sideband));
    set_up_resolvers(analysis);
    return analysis->recording.features.has_off_cpu ? off_cpu_derive(analysis) : NULL;
}

struct error *analysis_extend(struct analysis *analysis)
{
    rule_book_destroy(analysis->resolver_setup.rules);
    analysis->resolver_setup.rules = NULL;
    jit_deinit(&analysis->jit);
    TRY(sideband_load(&analysis->recording, &analysis->machine, &analysis->loss.sideband));
    set_up_resolvers(analysis);
    vec_extend(&analysis->kept_names, analysis->machine.objects.count);
    VEC_EACH (kept, &analysis->kept_names)
        if (++kept->idle_runs > MAX_IDLE_RUNS)
            kept_names_deinit(kept);
    tally_deinit(&analysis->tally);
    warnings_deinit(&analysis->recording.warnings);
    return NULL;
}

/* Parsing kallsyms is the longest job of naming, and need not wait for the scan. */
static struct error *load_kernel_symbols(void *argument)
{
    struct analysis *analysis = argument;
    return event_list_samples_kernel(&analysis->recording.events)
               ? kernel_symbols_load(&analysis->locator.kernel)
               : NULL;
}

static struct error *scan(struct analysis *analysis, struct profile *profile,
                          const struct filter *filter, uint32_t details)
{
    struct scan_request request = {&analysis->recording, analysis->resolver_setup, details,
                                   analysis->threads,    load_kernel_symbols,      analysis};
    request.setup.filter = filter;
    if (request.setup.idle_code && !analysis->idle_code.count) {
        TRY(load_kernel_symbols(analysis));
        idle_code_find(&analysis->idle_code, &analysis->locator.kernel);
    }
    return profile_scan(profile, &request);
}

/* Shares of the recording mean nothing until we know when its samples begin and end. */
static struct error *bind_times(struct analysis *analysis)
{
    AUTO(profile_deinit) struct profile survey = {0};
    TRY(scan(analysis, &survey, &(struct filter){0}, 0));
    filter_bind_times(&analysis->options->filter, survey.totals.first_ns, survey.totals.last_ns);
    return NULL;
}

void analysis_filter_functions(struct analysis *analysis)
{
    const struct naming *naming = &analysis->naming;
    const struct filter *filter = &analysis->options->filter;
    free(analysis->passes_function);
    analysis->passes_function = must_calloc(naming->functions.count, sizeof(bool));
    for (size_t i = 0; i < naming->functions.count; i++) {
        const struct function *function = &naming->functions.items[i];
        const struct object *object = &analysis->machine.objects.items[function->object];
        analysis->passes_function[i] =
            (filter_admits(&filter->dsos, object->name) ||
             filter_admits(&filter->dsos, object->path)) &&
            filter_admits(&filter->symbols, name_of_function(naming, function));
    }
}

struct error *analysis_scan(struct analysis *analysis, uint32_t details)
{
    const struct filter *filter = &analysis->options->filter;
    if (filter_has_relative_times(filter))
        TRY(bind_times(analysis));
    return scan(analysis, &analysis->profile, filter, details);
}

/* When samples were being taken, on the recording's clock. */
static struct span sampled_span(const struct analysis *analysis)
{
    const struct summary *summary = &analysis->recording.summary;
    const struct scan_totals *totals = &analysis->profile.totals;
    if (summary->end_ns > summary->start_ns)
        return (struct span){summary->start_ns, summary->end_ns};
    return totals->samples && !analysis->recording.has_no_times
               ? (struct span){totals->first_ns, totals->last_ns}
               : (struct span){0};
}

static struct covered_time covered_time(const struct analysis *analysis)
{
    const struct features *features = &analysis->recording.features;
    const struct filter *filter = &analysis->options->filter;
    struct span whole = sampled_span(analysis), span = whole;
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

struct error *analysis_run(struct analysis *analysis, uint32_t details)
{
    TRY(analysis_scan(analysis, details));
    enum choice inlined = analysis->options->inlined;
    bool wants_callers =
        (details & (DETAIL_CALLERS | DETAIL_CALLER_FRAMES)) && analysis_has_stacks(analysis);
    const struct naming_request request = {
        &analysis->profile.frames,
        &analysis->machine.objects,
        &analysis->locator,
        &analysis->jit,
        {.with_inlined = inlined != CHOICE_NO && !(details & DETAIL_NO_INLINED) &&
                         (wants_callers || (details & DETAIL_LINES)),
         .with_lines = details & DETAIL_LINES,
         .with_full_paths = analysis->options->full_source_paths},
        analysis->threads,
        analysis->kept_names.items};
    TRY(naming_run(&analysis->naming, &request));
    analysis_filter_functions(analysis);
    analysis->covered = covered_time(analysis);
    tally_stacks(analysis, details);
    judge_trust(analysis, details);
    judge_detached(&analysis->recording, &analysis->machine);
    jit_warn(&analysis->jit, &analysis->recording.warnings);
    return NULL;
}

bool analysis_has_stacks(const struct analysis *analysis)
{
    return analysis->options->inlined == CHOICE_YES ||
           recording_has_field(&analysis->recording,
                               PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_STACK_USER);
}

uint64_t analysis_duration_ns(const struct analysis *analysis)
{
    struct span span = sampled_span(analysis);
    return span.end - span.begin;
}

uint32_t analysis_comm(struct analysis *analysis, const struct context *context)
{
    if (context->comm != NO_ID)
        return intern_string(&analysis->naming.strings,
                             intern_text(&analysis->machine.names, context->comm));
    AUTO_FREE char *name = must_asprintf(":%d", context->tid);
    return intern_string(&analysis->naming.strings, name);
}

struct resolver *analysis_create_resolver(const struct analysis *analysis)
{
    struct resolver *resolver = resolver_create(&analysis->resolver_setup);
    resolver->known_frames = &analysis->profile.frames;
    return resolver;
}

bool analysis_lists_event(const struct analysis *analysis, size_t event)
{
    return analysis->tally.lists_event.items[event];
}

/* Whether they are one event on two kinds of core, as in cpu_core/cycles/ and cpu_atom/cycles/. */
static bool are_twins(const char *a, const char *b)
{
    const char *rest_of_a = strchr(a, '/'), *rest_of_b = strchr(b, '/');
    return rest_of_a && rest_of_b && !strchr(rest_of_a, '=') && !strcmp(rest_of_a, rest_of_b);
}

bool *analysis_choose_events(struct analysis *analysis)
{
    const struct event_list *events = &analysis->recording.events;
    bool *is_included = must_calloc(events->count, sizeof(bool));
    const char *first = NULL, *other = NULL;
    size_t left_out = 0;
    for (size_t i = 0; i < events->count; i++) {
        if (!analysis->tally.events.items[i].samples)
            continue;
        is_included[i] = !first || analysis->options->filter.events.count ||
                         are_twins(first, events->items[i].name);
        left_out += !is_included[i];
        first = first ? first : events->items[i].name;
        other = other || is_included[i] ? other : events->items[i].name;
    }
    if (left_out)
        warn(&analysis->recording.warnings, "events-left-out",
             "showing only %s, one of %zu events with samples; choose with --event, as in '--event "
             "%s'",
             first, left_out + 1, other);
    return is_included;
}

static void regroup_stack(const struct naming *naming, const uint32_t *run, size_t length,
                          u32_vec *keys)
{
    keys->count = 0;
    vec_push(keys, run[STACK_CONTEXT]);
    vec_push(keys, run[STACK_DATA] == NO_ID ? NO_ID : naming->frames[run[STACK_DATA]].function);
    for (size_t i = STACK_LEAF; i < length; i++) {
        const struct frame_name *frame = &naming->frames[run[i]];
        for (uint32_t n = 0; n < frame->inlined_count; n++)
            vec_push(keys, naming->inlined.items[frame->first_inlined + n]);
        vec_push(keys, frame->function);
    }
}

static struct error *regroup_part(void *argument, size_t index, size_t worker)
{
    (void)worker;
    const struct analysis *analysis = argument;
    struct stacks *part = &analysis->profile.parts.items[index], merged = {0};
    AUTO(u32_vec_deinit) u32_vec keys = {0};
    for (uint32_t id = 0; id < intern_count(&part->runs); id++) {
        const uint32_t *run = intern_key(&part->runs, id);
        if (!analysis->passes_function[analysis->naming.frames[run[STACK_LEAF]].function])
            continue;
        regroup_stack(&analysis->naming, run, intern_length(&part->runs, id), &keys);
        stacks_add(&merged, keys.items, keys.count, part->weights.items[id]);
    }
    stacks_deinit(part);
    *part = merged;
    return NULL;
}

void analysis_regroup(struct analysis *analysis)
{
    if (!analysis->profile.is_regrouped)
        error_free(
            parallel_run(analysis->threads, analysis->profile.parts.count, regroup_part, analysis));
    analysis->profile.is_regrouped = true;
}

void analysis_deinit(struct analysis *analysis)
{
    VEC_EACH (features, &analysis->absorbed)
        features_deinit(features);
    vec_deinit(&analysis->absorbed);
    vec_deinit(&analysis->cores_per_socket);
    VEC_EACH (kept, &analysis->kept_names)
        kept_names_deinit(kept);
    vec_deinit(&analysis->kept_names);
    tally_deinit(&analysis->tally);
    free(analysis->passes_function);
    naming_deinit(&analysis->naming);
    profile_deinit(&analysis->profile);
    rule_book_destroy(analysis->resolver_setup.rules);
    jit_deinit(&analysis->jit);
    vec_deinit(&analysis->idle_code);
    locator_deinit(&analysis->locator);
    machine_deinit(&analysis->machine);
    recording_deinit(&analysis->recording);
}

void read_options_deinit(struct read_options *options)
{
    string_vec_deinit(&options->symbols.debug_dirs);
    filter_deinit(&options->filter);
}
