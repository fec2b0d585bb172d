#include "analyzer/samples/frame_filter.h"

#include "analyzer/samples/pattern.h"

void frame_filter_reserve(struct frames *frames)
{
    /* No sampled frame in that object has an offset. */
    for (uint64_t offset = 1; offset <= MADE_UP_FRAMES; offset++)
        vec_push(&frames->list, (struct frame){offset, OBJECT_UNKNOWN, 0});
}

static void name_made_up(struct naming *naming, uint32_t frame, const char *name)
{
    const struct function function = {.name = intern_string(&naming->strings, name),
                                      .line = NO_LINE,
                                      .object = OBJECT_UNKNOWN,
                                      .quality = NAME_GOOD};
    naming->frames[frame] = (struct frame_name){.function = naming_add_function(naming, function)};
}

/* A program's own name would turn a short word into all of its functions, as would "kallsyms". */
static bool matches_object(const struct pattern *pattern, const struct object *object)
{
    if (object->name[0] == '[')
        return object->key.kind != OBJECT_UNKNOWN && !strcmp(object->name, pattern->text);
    return strstr(object->name, ".so") && pattern_matches(pattern, object->name);
}

/* Marks the functions that it matches, of those that `is_code`. Returns whether there were any. */
static bool mark_matches(struct frame_filter *marks, const struct naming *naming,
                         const struct objects *objects, const bool *is_code,
                         const struct pattern *pattern, enum pattern_kind kind)
{
    AUTO_FREE enum choice *of_name = must_calloc(intern_count(&naming->strings), sizeof(*of_name));
    AUTO_FREE bool *of_object = must_calloc(objects->count, sizeof(bool));
    for (size_t id = 0; id < objects->count; id++)
        of_object[id] = matches_object(pattern, &objects->items[id]);
    bool matches_any = false;
    for (size_t id = 0; id < naming->functions.count; id++) {
        const struct function *function = &naming->functions.items[id];
        enum choice *matches = &of_name[function->name];
        if (!is_code[id])
            continue;
        if (*matches == CHOICE_DEFAULT)
            *matches = pattern_matches(pattern, name_of_function(naming, function)) ? CHOICE_YES
                                                                                    : CHOICE_NO;
        if (*matches == CHOICE_YES || of_object[function->object]) {
            marks->of_function[id] |= (uint8_t)(1 << kind);
            matches_any = true;
        }
    }
    return matches_any;
}

static struct error *mark_functions(struct frame_filter *marks, const struct naming *naming,
                                    const struct frame_filter_request *request)
{
    static const char *const options[PATTERN_KINDS] = {"focus", "ignore", "hide", "show"};
    const string_vec *patterns = request->filter->patterns;
    AUTO_FREE bool *is_code = must_calloc(naming->functions.count, sizeof(bool));
    for (uint32_t frame = 0; frame < marks->hidden_frame; frame++)
        for (uint32_t n = 0; n <= naming->frames[frame].inlined_count; n++)
            is_code[nth_function_of_frame(naming, frame, n)] |=
                !(frame_of(request->frames, frame).flags & FRAME_DATA);
    for (enum pattern_kind kind = 0; kind < PATTERN_KINDS; kind++) {
        VEC_EACH (text, &patterns[kind]) {
            AUTO(pattern_deinit) struct pattern pattern;
            TRY(pattern_init(&pattern, *text));
            if (!mark_matches(marks, naming, request->objects, is_code, &pattern, kind) &&
                request->warnings && marks->hidden_frame)
                warn(request->warnings, "filter-unmatched", "--%s '%s' matches no function %s",
                     options[kind], *text,
                     request->is_live ? "in the latest samples"
                                      : "in the samples; 'dotperf fold' lists their names");
        }
    }
    for (size_t id = 0; id < naming->functions.count; id++) {
        if (!patterns[PATTERN_FOCUS].count)
            marks->of_function[id] |= MARK_FOCUSED;
        if (patterns[PATTERN_SHOW].count && !(marks->of_function[id] & MARK_SHOWN) && is_code[id])
            marks->of_function[id] |= MARK_HIDDEN;
    }
    return NULL;
}

struct error *frame_filter_build(struct frame_filter *marks, struct naming *naming,
                                 const struct frame_filter_request *request)
{
    uint32_t count = frames_count(request->frames);
    *marks = (struct frame_filter){.of_frame = must_calloc(count, 1),
                                   .hidden_frame = count - MADE_UP_FRAMES,
                                   .refused_frame = count - 1};
    name_made_up(naming, marks->hidden_frame, "[hidden]");
    name_made_up(naming, marks->refused_frame, "[filtered out]");
    marks->of_function = must_calloc(naming->functions.count, 1);
    TRY(mark_functions(marks, naming, request));
    for (uint32_t frame = 0; frame < marks->hidden_frame; frame++) {
        uint8_t any = 0, all = UINT8_MAX;
        for (uint32_t n = 0; n <= naming->frames[frame].inlined_count; n++) {
            any |= marks->of_function[nth_function_of_frame(naming, frame, n)];
            all &= marks->of_function[nth_function_of_frame(naming, frame, n)];
        }
        marks->of_frame[frame] = (any & (MARK_FOCUSED | MARK_IGNORED)) | (all & MARK_HIDDEN);
    }
    return NULL;
}

void frame_filter_rename(const struct frame_filter *marks, struct naming *naming,
                         bool keeps_inlined)
{
    for (uint32_t frame = 0; frame < marks->hidden_frame; frame++) {
        struct frame_name *name = &naming->frames[frame];
        uint32_t count = 0;
        if (!name->inlined_count || (marks->of_frame[frame] & MARK_HIDDEN))
            continue;
        uint32_t *inlined = naming->inlined.items + name->first_inlined;
        for (uint32_t n = 0; n < name->inlined_count; n++)
            if (!(marks->of_function[inlined[n]] & MARK_HIDDEN))
                inlined[count++] = inlined[n];
        if (marks->of_function[name->function] & MARK_HIDDEN) {
            struct function outermost = naming->functions.items[inlined[--count]];
            outermost.is_inlined = false;
            name->function = naming_add_function(naming, outermost);
        }
        name->inlined_count = keeps_inlined ? count : 0;
    }
}

void frame_filter_deinit(struct frame_filter *marks)
{
    free(marks->of_frame);
    free(marks->of_function);
    *marks = (struct frame_filter){0};
}

static uint8_t marks_of(const struct frame_filter *marks, uint32_t frame)
{
    return LIKELY(frame != NO_ID) ? marks->of_frame[frame] : 0;
}

bool frame_filter_passes(const struct frame_filter *marks, const uint32_t *frames, size_t depth)
{
    uint8_t any = 0;
    for (size_t i = 0; i < depth; i++)
        any |= marks_of(marks, frames[i]);
    return (any & (MARK_FOCUSED | MARK_IGNORED)) == MARK_FOCUSED &&
           !(marks_of(marks, frames[0]) & MARK_REFUSED_AS_LEAF);
}

size_t frame_filter_hide(const struct frame_filter *marks, uint32_t *frames, uint64_t *addresses,
                         size_t depth)
{
    size_t count = 0;
    for (size_t i = 0; i < depth; i++) {
        if (marks_of(marks, frames[i]) & MARK_HIDDEN)
            continue;
        if (addresses)
            addresses[count] = addresses[i];
        frames[count++] = frames[i];
    }
    if (!count)
        frames[count++] = marks->hidden_frame;
    return count;
}
