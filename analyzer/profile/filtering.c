#include "analyzer/profile/filtering.h"

#include "common/parallel.h"

static bool redoes_timeline(const struct session *session, uint32_t details)
{
    return (details & DETAIL_TIMELINE) && !session->recording.counted &&
           filter_chooses_by_frames(&session->filter);
}

uint32_t filtering_details(const struct session *session, uint32_t details, bool counts_branches)
{
    if (!filter_has_patterns(&session->filter) || counts_branches)
        return 0;
    return (session_has_stacks(session) ? DETAIL_CALLERS : 0) |
           (redoes_timeline(session, details) ? DETAIL_SLICES | DETAIL_STACK_NUMBERS : 0);
}

static uint32_t *frames_of(struct intern *table, uint32_t id, size_t *depth)
{
    *depth = intern_length(table, id) - STACK_LEAF;
    return table->words.items + table->positions.items[id] + STACK_LEAF;
}

static struct error *choose_in_part(void *argument, size_t index, size_t worker)
{
    (void)worker;
    struct profile *profile = argument;
    struct stacks *part = &profile->parts.items[index];
    for (uint32_t id = 0; id < intern_count(&part->table); id++) {
        size_t depth;
        uint32_t *frames = frames_of(&part->table, id, &depth);
        if (frame_filter_passes(&profile->frame_filter, frames, depth))
            continue;
        frames[0] = profile->frame_filter.refused_frame;
        stacks_shorten(part, id, 1);
    }
    return NULL;
}

static struct error *hide_in_part(void *argument, size_t index, size_t worker)
{
    (void)worker;
    struct profile *profile = argument;
    struct stacks *part = &profile->parts.items[index];
    for (uint32_t id = 0; id < intern_count(&part->table); id++) {
        size_t depth;
        uint32_t *frames = frames_of(&part->table, id, &depth);
        stacks_shorten(part, id, frame_filter_hide(&profile->frame_filter, frames, NULL, depth));
    }
    return NULL;
}

/* Those from `first` on pass, but for the one that stands for refused stacks. */
static void pass_functions(struct profile *profile, size_t first)
{
    const struct naming *naming = &profile->naming;
    profile->passes_function =
        must_reallocarray(profile->passes_function, naming->functions.count, sizeof(bool));
    memset(profile->passes_function + first, true, naming->functions.count - first);
    profile->passes_function[naming->frames[profile->frame_filter.refused_frame].function] = false;
}

struct error *filtering_choose(struct profile *profile, const struct session *session)
{
    struct frame_filter *marks = &profile->frame_filter;
    size_t function_count = profile->naming.functions.count;
    TRY(frame_filter_build(marks, &profile->naming,
                           &(struct frame_filter_request){&session->filter, &profile->frames,
                                                          &profile->objects, &profile->warnings,
                                                          session->recording.is_live}));
    pass_functions(profile, function_count);
    for (uint32_t frame = 0; frame < marks->hidden_frame; frame++)
        if (!profile->passes_function[profile->naming.frames[frame].function])
            marks->of_frame[frame] |= MARK_REFUSED_AS_LEAF;
    return parallel_run(profile->threads, profile->parts.count, choose_in_part, profile);
}

void filtering_hide(struct profile *profile, const struct session *session, bool keeps_inlined)
{
    frame_filter_rename(&profile->frame_filter, &profile->naming, keeps_inlined);
    if (!filter_hides_frames(&session->filter))
        return;
    pass_functions(profile, 0); /* --dsos and --symbols were about the leaves that there were */
    error_free(parallel_run(profile->threads, profile->parts.count, hide_in_part, profile));
    VEC_EACH (interval, &profile->slowest)
        if (interval->frames.count)
            interval->frames.count = frame_filter_hide(
                &profile->frame_filter, interval->frames.items, NULL, interval->frames.count);
}

/* Stacks with the same frames share a number, so finding one also takes its event and command. */
struct stack_finder {
    struct profile *profile;
    const struct intern *thread_names;
    struct intern comms;
    struct map64 contexts, numbers;
    u64_vec places; /* by the second's number: a part, and a stack of that */
};

static uint64_t key_of(struct stack_finder *finder, uint32_t number, uint32_t event,
                       const char *comm)
{
    uint64_t context = (uint64_t)event << 32 | intern_string(&finder->comms, comm);
    return (uint64_t)number << 32 | map64_number(&finder->contexts, context);
}

static void list_places(struct stack_finder *finder)
{
    const struct profile *profile = finder->profile;
    for (uint64_t part = 0; part < profile->parts.count; part++) {
        const struct intern *table = &profile->parts.items[part].table;
        for (uint32_t id = 0; id < intern_count(table); id++) {
            const uint32_t *words = intern_key(table, id);
            if (!profile_passes(profile, words))
                continue;
            struct context context = context_of(profile, words[STACK_CONTEXT]);
            uint32_t number = stack_numbers_find(&profile->stack_numbers, words + STACK_LEAF,
                                                 intern_length(table, id) - STACK_LEAF);
            uint64_t key = key_of(finder, number, context.event,
                                  intern_text(&profile->naming.strings, context.comm));
            if (map64_number(&finder->numbers, key) == finder->places.count)
                vec_push(&finder->places, part << 32 | id);
        }
    }
}

static struct error *add_window(void *argument, struct window *window)
{
    struct stack_finder *finder = argument;
    struct profile *profile = finder->profile;
    for (struct entry entry = {0}; window_next(window, &entry);) {
        const struct task *task = entry.task;
        AUTO_FREE char *made_up = task->name == NO_ID ? must_asprintf(":%d", task->tid) : NULL;
        uint32_t number =
            map64_get(&finder->numbers,
                      key_of(finder, window_stack_number(window, &entry), entry.event,
                             made_up ? made_up : intern_text(finder->thread_names, task->name)));
        if (number >= finder->places.count)
            return error_new("the recording changed while it was being read; try again");
        uint32_t thread =
            timeline_thread(&profile->timeline,
                            &(struct timed_thread){entry.event, task->name, task->pid, task->tid});
        struct timed_sample *kept = timeline_add(&profile->timeline, entry.event, thread,
                                                 &entry.sample, !task->pid && !task->is_outside);
        if (kept) {
            uint64_t place = finder->places.items[number];
            kept->part = (uint16_t)(place >> 32);
            kept->stack = (uint32_t)place;
        }
    }
    return NULL;
}

struct error *filtering_redo_timeline(struct profile *profile, const struct session *session)
{
    if (!redoes_timeline(session, profile->details))
        return NULL;
    const lost_interval_vec losses = profile->timeline.losses;
    profile->timeline.losses = (lost_interval_vec){0};
    timeline_deinit(&profile->timeline);
    profile->timeline = (struct timeline){.losses = losses};
    const struct ordered_request request = profile_in_order(profile, session);
    struct stack_finder finder = {.profile = profile, .thread_names = &session->machine.names};
    list_places(&finder);
    struct error *error =
        ordered_read_all(&request, &(struct ordered_consumer){&finder, NULL, add_window});
    intern_deinit(&finder.comms);
    map64_deinit(&finder.contexts);
    map64_deinit(&finder.numbers);
    vec_deinit(&finder.places);
    return error;
}
