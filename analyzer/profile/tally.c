#include "analyzer/profile/tally.h"

#include "analyzer/profile/profile.h"
#include "common/parallel.h"
#include "common/text.h"

/* How far a frame-pointer stack that reaches a function has come. */
enum reach { REACH_MIDDLE, REACH_NOWHERE, REACH_TOP_IF_LAST, REACH_TOP };

/*
 * Nothing marks the top of a frame-pointer stack, and the C library, which starts every thread,
 * seldom has frame pointers itself. So a stack is whole if it gets to where threads begin.
 */
static enum reach reach_of(const struct profile *profile, const struct function *function)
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
    const char *name = name_of_function(&profile->naming, function);
    const char *object = profile->objects.items[function->object].name;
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

struct tallying {
    struct profile *profile;
    uint8_t *reaches; /* by function, or NULL if the stacks lack their callers */
    double *scales;   /* by event: from a period to a portion's weight */
    pthread_mutex_t lock;
};

/* The outermost frame that is in any map, or else the leaf. */
static size_t last_mapped(const struct naming *naming, const uint32_t *frames, size_t depth)
{
    while (--depth && function_of_frame(naming, frames[depth])->object == OBJECT_UNKNOWN)
        continue;
    return depth;
}

static bool chain_is_whole(const struct tallying *tallying, const uint32_t *frames, size_t depth)
{
    const struct naming *naming = &tallying->profile->naming;
    bool is_last = true;
    while (depth--) {
        enum reach reach = tallying->reaches[naming->frames[frames[depth]].function];
        if (reach == REACH_TOP || (reach == REACH_TOP_IF_LAST && is_last &&
                                   (depth || function_of_frame(naming, frames[depth])->is_kernel)))
            return true;
        is_last &= reach == REACH_NOWHERE;
    }
    return false;
}

/* Returns whether the stack is known to be broken. */
static bool tally_ending(const struct tallying *tallying, struct tally *tally,
                         const struct perf_event_attr *attr, const uint32_t *frames, size_t depth,
                         struct portion portion)
{
    const struct naming *naming = &tallying->profile->naming;
    bool is_unwound = attr_is_unwound(attr);
    if (is_unwound ? function_of_frame(naming, frames[depth - 1])->object != OBJECT_UNKNOWN
                   : chain_is_whole(tallying, frames, depth)) {
        if (!(attr->sample_type & PERF_SAMPLE_REGS_USER))
            __atomic_fetch_add(&tallying->profile->tally.chain_leaves.items[frames[0]],
                               portion.samples, __ATOMIC_RELAXED);
        return false;
    }
    size_t last = last_mapped(naming, frames, depth);
    const struct function *top = function_of_frame(naming, frames[last]);
    if (is_unwound) {
        portion_add(&tally->broken_unwound, portion);
        portion_add(&tally->objects.items[top->object].breaking, portion);
        return true;
    }
    /* A frame pointer led to that frame, or its whole file is absent: it may well be main. */
    bool is_doubtful = top->quality != NAME_GOOD &&
                       (last || object_is_absent(naming->outcomes.items[top->object].status));
    portion_add(is_doubtful ? &tally->doubtful : &tally->broken_chains, portion);
    return !is_doubtful;
}

static enum remedy remedy_of(const struct perf_event_attr *attr, uint64_t cut)
{
    enum { LARGEST_DUMP_BYTES = 65528 };
    if (cut == CUT_AT_CHAIN_LIMIT)
        return REMEDY_LONGER_CHAIN;
    if (!attr_is_unwound(attr))
        return REMEDY_DUMP;
    return attr->sample_stack_user < LARGEST_DUMP_BYTES ? REMEDY_LARGER_DUMP
                                                        : REMEDY_FRAME_POINTERS;
}

static bool has_line(const struct naming *naming, uint32_t frame)
{
    return naming->functions.items[nth_function_of_frame(naming, frame, 0)].line.file != NO_ID;
}

static void tally_leaf(const struct tallying *tallying, struct tally *tally, uint32_t frame,
                       bool is_outside, struct portion portion)
{
    const struct naming *naming = &tallying->profile->naming;
    const struct function *leaf = function_of_frame(naming, frame);
    struct object_tally *object = &tally->objects.items[leaf->object];
    portion_add(&tally->all, portion);
    object->samples += portion.samples;
    tally->unnamed += leaf->quality < NAME_UNCERTAIN ? portion.samples : 0;
    if (is_outside)
        portion_add(&tally->outside, portion);
    if (is_outside && !leaf->is_kernel) /* that has a warning of its own */
        return;
    if (leaf->quality < NAME_UNCERTAIN)
        portion_add(&object->unnamed, portion);
    else if (leaf->quality == NAME_UNCERTAIN)
        portion_add(&tally->uncertain, portion);
    if ((tallying->profile->details & DETAIL_LINES) && !has_line(naming, frame))
        portion_add(&object->without_line, portion);
}

/* `last_stack` is by object: one more than the last stack that reached it. */
static void tally_stack(const struct tallying *tallying, struct tally *tally,
                        const struct stacks *part, uint32_t id, uint32_t *last_stack)
{
    const struct profile *profile = tallying->profile;
    const struct naming *naming = &profile->naming;
    const uint32_t *words = intern_key(&part->table, id), *frames = words + STACK_LEAF;
    size_t depth = intern_length(&part->table, id) - STACK_LEAF;
    __builtin_prefetch(&naming->frames[stacks_later_leaf(part, id)]);
    __builtin_prefetch(&profile->frames.list.items[stacks_later_leaf(part, id)]);
    if (!profile->passes_function[naming->frames[frames[0]].function])
        return;
    struct context context = context_of(profile, words[STACK_CONTEXT]);
    struct weight weight = part->weights.items[id];
    double scale = tallying->scales[context.event];
    struct portion portion = {weight.samples,
                              scale > 0 ? (double)weight.period * scale : (double)weight.samples};
    weight_add(&tally->events.items[context.event], weight);
    tally_leaf(tallying, tally, frames[0], context.is_outside, portion);
    for (size_t i = 0; last_stack && i < depth; i++) {
        uint32_t object = function_of_frame(naming, frames[i])->object;
        object = object_is_in_kallsyms(&profile->objects.items[object]) ? OBJECT_KERNEL : object;
        if (last_stack[object] != id + 1)
            portion_add(&tally->objects.items[object].reached, portion);
        last_stack[object] = id + 1;
    }
    const struct perf_event_attr *attr = &profile->events.items[context.event].attr;
    bool has_stack = tallying->reaches && attr_has_stacks(attr);
    struct frame top = frame_of(&profile->frames, frames[depth - 1]);
    struct event_stacks *of_event = &tally->event_stacks.items[context.event];
    if (has_stack) {
        portion_add(&tally->stacks, portion);
        portion_add(&of_event->all, portion);
    }
    if (top.object == OBJECT_TRUNCATED)
        portion_add(&tally->cut[remedy_of(attr, top.offset)], portion);
    else if (has_stack && context.is_outside)
        portion_add(&tally->doubtful, portion);
    else if (has_stack && tally_ending(tallying, tally, attr, frames, depth, portion))
        portion_add(&of_event->broken, portion);
}

static void tally_add(struct tally *sum, const struct tally *own)
{
    portion_add(&sum->all, own->all);
    portion_add(&sum->uncertain, own->uncertain);
    portion_add(&sum->outside, own->outside);
    portion_add(&sum->stacks, own->stacks);
    portion_add(&sum->broken_chains, own->broken_chains);
    portion_add(&sum->broken_unwound, own->broken_unwound);
    portion_add(&sum->doubtful, own->doubtful);
    sum->unnamed += own->unnamed;
    for (size_t i = 0; i < REMEDIES; i++)
        portion_add(&sum->cut[i], own->cut[i]);
    for (size_t i = 0; i < own->events.count; i++) {
        weight_add(&sum->events.items[i], own->events.items[i]);
        event_stacks_add(&sum->event_stacks.items[i], own->event_stacks.items[i]);
    }
    for (size_t i = 0; i < own->objects.count; i++) {
        struct object_tally *object = &sum->objects.items[i];
        const struct object_tally *more = &own->objects.items[i];
        object->samples += more->samples;
        portion_add(&object->unnamed, more->unnamed);
        portion_add(&object->without_line, more->without_line);
        portion_add(&object->reached, more->reached);
        portion_add(&object->breaking, more->breaking);
    }
}

/* Going over every frame pays only if a warning will name an object. */
static bool lacks_any_object(const struct naming *naming)
{
    VEC_EACH (outcome, &naming->outcomes)
        if (object_is_absent(outcome->status))
            return true;
    return false;
}

static struct error *tally_part(void *argument, size_t index, size_t worker)
{
    (void)worker;
    struct tallying *tallying = argument;
    const struct stacks *part = &tallying->profile->parts.items[index];
    struct tally *sum = &tallying->profile->tally, own = {0};
    vec_extend(&own.events, sum->events.count);
    vec_extend(&own.event_stacks, sum->events.count);
    vec_extend(&own.objects, sum->objects.count);
    AUTO_FREE uint32_t *last_stack = lacks_any_object(&tallying->profile->naming)
                                         ? must_calloc(own.objects.count, sizeof(uint32_t))
                                         : NULL;
    for (uint32_t id = 0; id < intern_count(&part->table); id++)
        tally_stack(tallying, &own, part, id, last_stack);
    pthread_mutex_lock(&tallying->lock);
    tally_add(sum, &own);
    pthread_mutex_unlock(&tallying->lock);
    tally_deinit(&own);
    return NULL;
}

/* Beside the events whose stacks it has, it would count those twice. */
static bool repeats_others(const struct profile *profile, const struct event *event)
{
    return !profile->has_event_filter && event_is_interval(event) &&
           (!strcmp(event->name, "wall") || !strcmp(event->name, CRITICAL_PATH_EVENT));
}

static double *event_scales(const struct profile *profile)
{
    size_t count = profile->events.count;
    double *scales = must_calloc(count, sizeof(*scales));
    AUTO_FREE struct weight *totals = must_calloc(count, sizeof(*totals));
    VEC_EACH (part, &profile->parts) {
        /* A single event may have any scale, so one stack will do. */
        size_t stacks = min_u64(part->weights.count, count > 1 ? SIZE_MAX : 1);
        for (uint32_t id = 0; id < stacks; id++)
            weight_add(
                &totals[context_of(profile, intern_key(&part->table, id)[STACK_CONTEXT]).event],
                part->weights.items[id]);
    }
    for (size_t i = 0; i < count; i++)
        scales[i] = totals[i].period && !repeats_others(profile, &profile->events.items[i])
                        ? (double)totals[i].samples / (double)totals[i].period
                        : 0;
    return scales;
}

void tally_stacks(struct profile *profile)
{
    const struct naming *naming = &profile->naming;
    vec_extend(&profile->tally.events, profile->events.count);
    vec_extend(&profile->tally.event_stacks, profile->events.count);
    vec_extend(&profile->tally.objects, profile->objects.count);
    AUTO_FREE uint8_t *reaches =
        profile->details & DETAIL_CALLERS ? must_malloc(naming->functions.count) : NULL;
    for (size_t i = 0; reaches && i < naming->functions.count; i++)
        reaches[i] = (uint8_t)reach_of(profile, &naming->functions.items[i]);
    vec_extend(&profile->tally.chain_leaves, reaches ? frames_count(&profile->frames) : 0);
    AUTO_FREE double *scales = event_scales(profile);
    struct tallying tallying = {profile, reaches, scales, PTHREAD_MUTEX_INITIALIZER};
    error_free(parallel_run(profile->threads, profile->parts.count, tally_part, &tallying));
}

void tally_deinit(struct tally *tally)
{
    vec_deinit(&tally->lists_event);
    vec_deinit(&tally->chain_leaves);
    vec_deinit(&tally->events);
    vec_deinit(&tally->event_stacks);
    vec_deinit(&tally->objects);
}

struct stack_counts tally_stack_counts(const struct tally *tally)
{
    struct stack_counts counts = {.unresolved = tally->broken_chains.samples +
                                                tally->broken_unwound.samples +
                                                tally->doubtful.samples};
    for (size_t i = 0; i < REMEDIES; i++)
        counts.truncated += tally->cut[i].samples;
    counts.complete = tally->stacks.samples -
                      min_u64(tally->stacks.samples, counts.truncated + counts.unresolved);
    return counts;
}
