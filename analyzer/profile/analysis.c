#include "analyzer/profile/analysis.h"

#include "analyzer/profile/sideband.h"
#include "common/parallel.h"

#include <unistd.h>

static struct error *check_readable(const char *option, const char *path)
{
    return path && access(path, R_OK) < 0 ? error_errno("%s: cannot read %s", option, path) : NULL;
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
    TRY(recording_open(&analysis->recording, options->input, analysis->threads));
    TRY(filter_bind_events(&options->filter, &analysis->recording.events));
    locator_init(&analysis->locator, &analysis->recording, &options->symbols);
    machine_init(&analysis->machine);
    return sideband_load(&analysis->recording, &analysis->machine, &analysis->loss.sideband);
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
    const struct scan_request request = {
        &analysis->recording, &analysis->machine,  filter,  details,
        analysis->threads,    load_kernel_symbols, analysis};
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

static void filter_functions(struct analysis *analysis)
{
    const struct naming *naming = &analysis->naming;
    const struct filter *filter = &analysis->options->filter;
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

static void tally_stack(struct analysis *analysis, const uint32_t *run, size_t length,
                        struct weight weight)
{
    struct tally *tally = &analysis->tally;
    const struct naming *naming = &analysis->naming;
    if (!analysis->passes_function[naming->frames[run[STACK_LEAF]].function])
        return;
    const struct function *leaf = function_of_frame(naming, run[STACK_LEAF]);
    uint64_t unnamed = leaf->quality < NAME_UNCERTAIN ? weight.samples : 0;
    weight_add(&tally->events.items[context_of(&analysis->profile, run[STACK_CONTEXT]).event],
               weight);
    tally->samples += weight.samples;
    tally->unnamed += unnamed;
    tally->uncertain += leaf->quality == NAME_UNCERTAIN ? weight.samples : 0;
    tally->truncated +=
        function_of_frame(naming, run[length - 1])->object == OBJECT_TRUNCATED ? weight.samples : 0;
    tally->objects.items[leaf->object].samples += weight.samples;
    tally->objects.items[leaf->object].unnamed += unnamed;
}

struct error *analysis_run(struct analysis *analysis, uint32_t details)
{
    const struct filter *filter = &analysis->options->filter;
    if (filter_has_relative_times(filter))
        TRY(bind_times(analysis));
    TRY(scan(analysis, &analysis->profile, filter, details));
    TRY(naming_run(&analysis->naming, &analysis->profile.frames, &analysis->machine.objects,
                   &analysis->locator, analysis->threads));
    filter_functions(analysis);
    vec_extend(&analysis->tally.events, analysis->recording.events.count);
    vec_extend(&analysis->tally.objects, analysis->machine.objects.count);
    VEC_EACH (part, &analysis->profile.parts)
        for (uint32_t id = 0; id < intern_count(&part->runs); id++)
            tally_stack(analysis, intern_key(&part->runs, id), intern_length(&part->runs, id),
                        part->weights.items[id]);
    judge_trust(analysis);
    return NULL;
}

bool analysis_has_stacks(const struct analysis *analysis)
{
    return recording_has_field(&analysis->recording, PERF_SAMPLE_CALLCHAIN);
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
    struct resolver *resolver = resolver_create(&analysis->machine, &analysis->options->filter,
                                                analysis->recording.features.max_stack_frames);
    resolver->known_frames = &analysis->profile.frames;
    return resolver;
}

bool analysis_lists_event(const struct analysis *analysis, size_t event)
{
    return filter_passes_event(&analysis->options->filter, event) &&
           (analysis->tally.events.items[event].samples ||
            recording_lists_event(&analysis->recording, event));
}

struct regrouping {
    struct analysis *analysis;
    const uint32_t *key_of_frame;
};

static struct error *regroup_part(void *argument, size_t index, size_t worker)
{
    (void)worker;
    const struct regrouping *regrouping = argument;
    const struct analysis *analysis = regrouping->analysis;
    struct stacks *part = &analysis->profile.parts.items[index], merged = {0};
    AUTO_FREE uint32_t *keys = must_calloc(STACK_LEAF + MAX_STACK_FRAMES, sizeof(*keys));
    for (uint32_t id = 0; id < intern_count(&part->runs); id++) {
        const uint32_t *run = intern_key(&part->runs, id);
        if (!analysis->passes_function[analysis->naming.frames[run[STACK_LEAF]].function])
            continue;
        size_t length = intern_length(&part->runs, id);
        keys[STACK_CONTEXT] = run[STACK_CONTEXT];
        keys[STACK_DATA] =
            run[STACK_DATA] == NO_ID ? NO_ID : regrouping->key_of_frame[run[STACK_DATA]];
        for (size_t i = STACK_LEAF; i < length; i++)
            keys[i] = regrouping->key_of_frame[run[i]];
        stacks_add(&merged, keys, length, part->weights.items[id]);
    }
    stacks_deinit(part);
    *part = merged;
    return NULL;
}

void analysis_regroup(struct analysis *analysis, const uint32_t *key_of_frame)
{
    struct regrouping regrouping = {analysis, key_of_frame};
    error_free(parallel_run(analysis->threads, analysis->profile.parts.count, regroup_part,
                            &regrouping, NULL));
}

void analysis_deinit(struct analysis *analysis)
{
    vec_deinit(&analysis->tally.events);
    vec_deinit(&analysis->tally.objects);
    free(analysis->passes_function);
    naming_deinit(&analysis->naming);
    profile_deinit(&analysis->profile);
    locator_deinit(&analysis->locator);
    machine_deinit(&analysis->machine);
    recording_deinit(&analysis->recording);
}

void read_options_deinit(struct read_options *options)
{
    string_vec_deinit(&options->symbols.debug_dirs);
    filter_deinit(&options->filter);
}
