/* Counts the samples by event and object, and by how much of them has a name and a whole stack. */
#include "analyzer/profile/analysis.h"

#include "common/parallel.h"
#include "common/text.h"

/* How far a frame-pointer stack that reaches a function has come. */
enum reach { REACH_MIDDLE, REACH_NOWHERE, REACH_TOP_IF_LAST, REACH_TOP };

/*
 * Nothing marks the top of a frame-pointer stack, and the C library, which starts every thread,
 * seldom has frame pointers itself. So a stack is whole if it gets to where threads begin.
 */
static enum reach reach_of(const struct analysis *analysis, const struct function *function)
{
    static const char *const starts[] = {"main",
                                         "_start",
                                         "start_thread",
                                         "__libc_start_call_main",
                                         "__libc_start_main",
                                         "_dl_start_user",
                                         "_dl_start",
                                         "runtime.goexit",
                                         "runtime.goexit.abi0",
                                         "runtime.mstart"};
    const char *name = name_of_function(&analysis->naming, function);
    const char *object = analysis->machine.objects.items[function->object].name;
    for (size_t i = 0; i < ARRAY_SIZE(starts); i++)
        if (!strcmp(name, starts[i]))
            return REACH_TOP;
    if (function->is_entry)
        return REACH_TOP;
    if (function->object == OBJECT_UNKNOWN)
        return REACH_NOWHERE;
    bool is_stripped_libc =
        function->quality == NAME_STRIPPED && text_starts_with(object, "libc.so");
    return is_stripped_libc || function->is_kernel ? REACH_TOP_IF_LAST : REACH_MIDDLE;
}

static bool is_broken(const struct analysis *analysis, const uint8_t *reaches,
                      const uint32_t *frames, size_t depth, bool is_unwound)
{
    const struct frame_name *names = analysis->naming.frames;
    if (is_unwound)
        return reaches[names[frames[depth - 1]].function] == REACH_NOWHERE;
    bool is_last = true;
    while (depth--) {
        enum reach reach = reaches[names[frames[depth]].function];
        const struct function *function = function_of_frame(&analysis->naming, frames[depth]);
        if (reach == REACH_TOP ||
            (reach == REACH_TOP_IF_LAST && is_last && (depth || function->is_kernel)))
            return false;
        is_last &= reach == REACH_NOWHERE;
    }
    return true;
}

/* `reaches` is by function, or NULL if the stacks lack their callers. */
static void tally_stack(const struct analysis *analysis, struct tally *tally,
                        const uint8_t *reaches, const uint32_t *run, size_t length,
                        struct weight weight)
{

    const struct naming *naming = &analysis->naming;
    if (!analysis->passes_function[naming->frames[run[STACK_LEAF]].function])
        return;
    const struct function *leaf = function_of_frame(naming, run[STACK_LEAF]);
    uint32_t event = context_of(&analysis->profile, run[STACK_CONTEXT]).event;
    uint64_t unnamed = leaf->quality < NAME_UNCERTAIN ? weight.samples : 0;
    weight_add(&tally->events.items[event], weight);
    tally->samples += weight.samples;
    tally->unnamed += unnamed;
    tally->uncertain += leaf->quality == NAME_UNCERTAIN ? weight.samples : 0;
    tally->objects.items[leaf->object].samples += weight.samples;
    tally->objects.items[leaf->object].unnamed += unnamed;
    const struct perf_event_attr *attr = &analysis->recording.events.items[event].attr;
    bool has_stack =
        reaches && (attr->sample_type & (PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_STACK_USER));
    tally->stacks += has_stack ? weight.samples : 0;
    if (function_of_frame(naming, run[length - 1])->object == OBJECT_TRUNCATED)
        tally->truncated += weight.samples;
    else if (has_stack && is_broken(analysis, reaches, run + STACK_LEAF, length - STACK_LEAF,
                                    attr_is_unwound(attr)))
        tally->broken += weight.samples;
}

struct tallying {
    struct analysis *analysis;
    const uint8_t *reaches;
    pthread_mutex_t lock;
};

static struct error *tally_part(void *argument, size_t index, size_t worker)
{
    (void)worker;
    struct tallying *tallying = argument;
    const struct stacks *part = &tallying->analysis->profile.parts.items[index];
    struct tally *sum = &tallying->analysis->tally, own = {0};
    vec_extend(&own.events, sum->events.count);
    vec_extend(&own.objects, sum->objects.count);
    for (uint32_t id = 0; id < intern_count(&part->runs); id++)
        tally_stack(tallying->analysis, &own, tallying->reaches, intern_key(&part->runs, id),
                    intern_length(&part->runs, id), part->weights.items[id]);
    pthread_mutex_lock(&tallying->lock);
    sum->samples += own.samples;
    sum->unnamed += own.unnamed;
    sum->uncertain += own.uncertain;
    sum->stacks += own.stacks;
    sum->truncated += own.truncated;
    sum->broken += own.broken;
    for (size_t i = 0; i < own.events.count; i++)
        weight_add(&sum->events.items[i], own.events.items[i]);
    for (size_t i = 0; i < own.objects.count; i++) {
        sum->objects.items[i].samples += own.objects.items[i].samples;
        sum->objects.items[i].unnamed += own.objects.items[i].unnamed;
    }
    pthread_mutex_unlock(&tallying->lock);
    vec_deinit(&own.events);
    vec_deinit(&own.objects);
    return NULL;
}

void tally_stacks(struct analysis *analysis, bool has_callers)
{
    const struct naming *naming = &analysis->naming;
    vec_extend(&analysis->tally.events, analysis->recording.events.count);
    vec_extend(&analysis->tally.objects, analysis->machine.objects.count);
    AUTO_FREE uint8_t *reaches = has_callers ? must_malloc(naming->functions.count) : NULL;
    for (size_t i = 0; reaches && i < naming->functions.count; i++)
        reaches[i] = (uint8_t)reach_of(analysis, &naming->functions.items[i]);
    struct tallying tallying = {analysis, reaches, PTHREAD_MUTEX_INITIALIZER};
    error_free(parallel_run(analysis->threads, analysis->profile.parts.count, tally_part, &tallying,
                            NULL));
    for (size_t event = 0; event < analysis->recording.events.count; event++)
        vec_push(&analysis->tally.lists_event,
                 filter_passes_event(&analysis->options->filter, event) &&
                     (analysis->tally.events.items[event].samples ||
                      recording_lists_event(&analysis->recording, event)));
}
