#include "analyzer/profile/counted.h"

#include "analyzer/input/counted.h"
#include "analyzer/profile/scan.h"
#include "common/text.h"

/* The thread and the object of stacks that name neither. */
#define NOT_GIVEN "[folded]"

static const char *what_is_lacking(const struct counted *counted, const struct filter *filter,
                                   uint32_t details)
{
    if ((details & (DETAIL_SLICES | DETAIL_SIDEBAND_SLICES)) || filter->times.count)
        return "times or single samples";
    if (filter->cpus.count)
        return "CPUs";
    if (filter->tids.count || (filter->pids.count && !counted->has_pids))
        return "ids of tasks";
    if (counted->has_elided &&
        (filter->dsos.count || filter->symbols.count || filter_has_patterns(filter)))
        return "whole stacks to filter";
    return filter->comms.count && !counted->has_comms ? "names of threads apart from their frames"
                                                      : NULL;
}

static const char *text_or(const struct counted *counted, uint32_t id, const char *fallback)
{
    return id == NO_ID ? fallback : intern_text(&counted->strings, id);
}

/* Nothing is ever read from the object: it has only a name. */
static uint32_t object_of(const struct counted *counted, uint32_t function, struct objects *objects)
{
    const uint32_t *words = intern_key(&counted->functions, function);
    const char *path = text_or(counted, words[COUNTED_OBJECT], NOT_GIVEN);
    if ((words[COUNTED_FLAGS] & COUNTED_ELIDED) ||
        !strcmp(intern_text(&counted->strings, words[COUNTED_NAME]), "[truncated]"))
        return OBJECT_TRUNCATED;
    for (uint32_t id = 0; id <= OBJECT_JIT; id++)
        if (!strcmp(path, objects->items[id].path))
            return id;
    struct object_key key = {.kind = path[0] != '['                             ? OBJECT_FILE
                                     : words[COUNTED_FLAGS] & COUNTED_IN_KERNEL ? OBJECT_MODULE
                                                                                : OBJECT_MEMORY};
    key.identity.build_id = build_id_from_hex(text_or(counted, words[COUNTED_BUILD_ID], ""));
    for (const char *at = text_or(counted, words[COUNTED_INSTANCE], ""); *at; at++)
        key.inode = key.inode * UINT64_C(0x9e3779b97f4a7c15) + (uint8_t)*at;
    return objects_add(objects, &key, path, 0);
}

static uint32_t add_cells(struct profile *profile, const struct counted *counted, uint32_t id,
                          const struct cell_plan *plan)
{
    const uint32_t *words = intern_key(&counted->contexts, id);
    AUTO(u32_vec_deinit) u32_vec raw = {0};
    for (size_t slot = 0; slot < plan->slot_count; slot++) {
        const struct sort_key *key = plan->keys[slot];
        const char *value = NULL;
        for (size_t i = COUNTED_FIELDS; i < intern_length(&counted->contexts, id); i += 2)
            if (!strcmp(intern_text(&counted->strings, words[i]), sort_key_field(key)))
                value = text_or(counted, words[i + 1], NULL);
        if (value && key->part == PART_FIELD)
            raw_cell_add(&raw, FIELD_TEXT, value, strlen(value));
        else
            vec_push(&raw, 0);
    }
    return 1 + intern_add(&profile->cells, raw.items, raw.count);
}

/* Gives each of the input's contexts the number of the profile's, or NO_ID. */
static void add_contexts(struct profile *profile, struct session *session,
                         const struct filter *filter, const struct cell_plan *plan, u32_vec *ids)
{
    const struct counted *counted = session->recording.counted;
    AUTO(intern_deinit) struct intern numbers = {0};
    for (uint32_t id = 0; id < intern_count(&counted->contexts); id++) {
        const uint32_t *words = intern_key(&counted->contexts, id);
        const char *comm = text_or(counted, words[COUNTED_COMM], NOT_GIVEN);
        int32_t pid = (int32_t)words[COUNTED_PID];
        struct context context = {.event = words[COUNTED_EVENT], .tid = -1, .cpu = -1};
        if (!filter_passes_event(filter, context.event) ||
            !filter_passes_task(filter, pid, -1, comm)) {
            vec_push(ids, NO_ID);
            continue;
        }
        context.comm = context.process = intern_string(
            &session->machine.names, profile->details & DETAIL_COMM ? comm : NOT_GIVEN);
        context.pid = profile->details & DETAIL_PID ? pid : -1;
        context.cells = plan && plan->slot_count ? add_cells(profile, counted, id, plan) : 0;
        vec_push(ids, number_of_context(&numbers, &context));
        if (intern_count(&numbers) > profile->contexts.count)
            vec_push(&profile->contexts, context);
    }
}

static uint32_t flags_of_frame(const struct counted *counted, uint32_t frame)
{
    return intern_key(&counted->functions, *intern_key(&counted->frames, frame))[COUNTED_FLAGS];
}

/* For want of an address, a frame's offset is its number in the input. */
static void add_frames(struct profile *profile, struct session *session, struct map64 *numbers,
                       uint32_t stack, u32_vec *words)
{
    const struct counted *counted = session->recording.counted;
    const uint32_t *frames = intern_key(&counted->stacks, stack) + 1;
    uint32_t depth = intern_length(&counted->stacks, stack) - 1;
    uint32_t flags = flags_of_frame(counted, frames[depth - 1]) & COUNTED_ELIDED ? FRAME_RETURN : 0;
    do {
        uint32_t own = frames[--depth], function = *intern_key(&counted->frames, own);
        vec_push(words, map64_number(numbers, (uint64_t)flags << 32 | own));
        if (*vec_last(words) == frames_count(&profile->frames))
            vec_push(&profile->frames.list,
                     (struct frame){own, object_of(counted, function, &session->machine.objects),
                                    flags});
    } while (depth && (profile->details & DETAIL_CALLERS));
}

struct error *counted_scan(struct profile *profile, struct session *session,
                           const struct filter *filter, const struct cell_plan *plan)
{
    const struct counted *counted = session->recording.counted;
    const char *lacking = what_is_lacking(counted, filter, profile->details);
    if (lacking)
        return counted_lacks(session->recording.name, lacking);
    AUTO(u32_vec_deinit) u32_vec contexts = {0}, words = {0};
    add_contexts(profile, session, filter, plan, &contexts);
    AUTO(map64_deinit) struct map64 frame_numbers = {0};
    bool by_samples = plan && plan->weight == WEIGHT_SAMPLES;
    vec_extend(&profile->parts, 1);
    for (uint32_t id = 0; id < intern_count(&counted->stacks); id++) {
        uint32_t context = contexts.items[*intern_key(&counted->stacks, id)];
        struct count count = counted->counts.items[id];
        profile->totals.samples += count.samples;
        if (context == NO_ID)
            continue;
        words.count = 0;
        vec_push(&words, context);
        vec_push(&words, NO_ID);
        add_frames(profile, session, &frame_numbers, id, &words);
        stacks_add(profile->parts.items, words.items, words.count,
                   (struct weight){count.samples, by_samples ? count.samples : count.period});
    }
    return NULL;
}

/* The spellings of our own naming. */
static enum name_quality quality_of(const char *name)
{
    if (name[0] != '[')
        return NAME_GOOD;
    if (!strcmp(name, "[unknown]"))
        return NAME_NONE;
    return text_ends_with(name, "?]") ? NAME_UNCERTAIN
           : strstr(name, "+0x")      ? NAME_STRIPPED
                                      : NAME_GOOD;
}

static uint32_t add_function(struct naming *naming, const struct counted *counted, uint32_t id,
                             struct function like)
{
    const uint32_t *words = intern_key(&counted->functions, id);
    const char *name = intern_text(&counted->strings, words[COUNTED_NAME]);
    like.name = intern_string(&naming->strings, name);
    like.quality = words[COUNTED_FLAGS] & COUNTED_ELIDED ? NAME_NONE : quality_of(name);
    return naming_add_function(naming, like);
}

void counted_name(struct naming *naming, const struct profile *profile, struct session *session,
                  bool with_inlined)
{
    const struct counted *counted = session->recording.counted;
    size_t count = frames_count(&profile->frames);
    *naming = (struct naming){.frames = must_calloc(count, sizeof(struct frame_name))};
    vec_extend(&naming->outcomes, session->machine.objects.count);
    /* Those that the patterns have reserved are theirs to name. */
    if (filter_has_patterns(&session->filter))
        count -= MADE_UP_FRAMES;
    for (uint32_t id = 0; id < count; id++) {
        struct frame frame = frame_of(&profile->frames, id);
        uint32_t own = (uint32_t)frame.offset, length = intern_length(&counted->frames, own);
        const uint32_t *functions = intern_key(&counted->frames, own);
        uint32_t flags = flags_of_frame(counted, own);
        /* Where callees are elided, so may be the function that this one was inlined into. */
        struct function like = {.line = NO_LINE,
                                .object = frame.object,
                                .is_kernel = flags & COUNTED_IN_KERNEL,
                                .is_inlined = (flags & COUNTED_INLINED) && frame.flags};
        naming->frames[id] =
            (struct frame_name){add_function(naming, counted, functions[0], like), own,
                                (uint32_t)naming->inlined.count, with_inlined ? length - 1 : 0};
        like.is_inlined = true;
        for (uint32_t n = naming->frames[id].inlined_count; n; n--)
            vec_push(&naming->inlined, add_function(naming, counted, functions[n], like));
    }
}

void counted_judge(struct profile *profile)
{
    const struct tally *tally = &profile->tally;
    struct portion unnamed = {0};
    VEC_EACH (object, &tally->objects)
        portion_add(&unnamed, object->unnamed);
    if (portion_is_notable(unnamed, tally->all))
        warn(&profile->warnings, "unresolved",
             "%.1f%% of samples are in code that had no symbol when the stacks were named",
             portion_percent(unnamed, tally->all));
    if (!tally->all.samples)
        warn(&profile->warnings, "no-samples", "%s",
             profile->totals.samples ? "none of the samples passes the filters"
                                     : "there are no samples");
}
