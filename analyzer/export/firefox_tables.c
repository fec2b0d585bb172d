#include "analyzer/export/firefox_tables.h"

#include "analyzer/derived/interval.h"
#include "analyzer/export/json_text.h"
#include "common/text.h"

#include <inttypes.h>

struct builder {
    struct firefox_tables *tables;
    struct map64 libraries, sources, functions, frames, stacks, fields;
    struct intern tracks;
    struct field_formats formats;
    struct decoded_fields decoded;
    struct buf text, value;
};

static void builder_deinit(struct builder *builder)
{
    struct map64 *maps[] = {&builder->libraries, &builder->sources, &builder->functions,
                            &builder->frames,    &builder->stacks,  &builder->fields};
    for (size_t i = 0; i < ARRAY_SIZE(maps); i++)
        map64_deinit(maps[i]);
    intern_deinit(&builder->tracks);
    field_formats_deinit(&builder->formats);
    decoded_fields_deinit(&builder->decoded);
    buf_deinit(&builder->text);
    buf_deinit(&builder->value);
}

static uint64_t pair(uint32_t high, uint32_t low)
{
    return (uint64_t)high << 32 | low;
}

static uint32_t number_in(struct map64 *numbers, u32_vec *list, uint32_t item)
{
    uint32_t number = map64_number(numbers, item);
    if (number == list->count)
        vec_push(list, item);
    return number;
}

static enum firefox_category category_of_state(enum thread_state state)
{
    return state == STATE_BLOCKED || state == STATE_BEGUN_EARLIER ? CATEGORY_BLOCKED
           : state == STATE_PREEMPTED || state == STATE_RUNNABLE  ? CATEGORY_RUNNABLE
                                                                  : CATEGORY_OTHER;
}

static enum firefox_category category_of(const struct function *function)
{
    return function->is_kernel                    ? CATEGORY_KERNEL
           : function->object == OBJECT_JIT       ? CATEGORY_GENERATED
           : function->object <= OBJECT_TRUNCATED ? CATEGORY_OTHER
                                                  : CATEGORY_USER;
}

/* As in a report, a function is a name in an object. It has one file, which its lines are of. */
static struct firefox_frame make_frame(struct builder *builder, const struct function *own)
{
    struct firefox_tables *tables = builder->tables;
    const struct naming *naming = &tables->profile->naming;
    uint32_t number = map64_number(&builder->functions, pair(own->name, own->object));
    if (number == tables->functions.count)
        vec_push(&tables->functions,
                 (struct firefox_function){
                     intern_string(&tables->strings, name_of_function(naming, own)),
                     number_in(&builder->libraries, &tables->libraries, own->object), NO_ID,
                     NO_ID});
    struct firefox_frame frame = {number, NO_ID, 0, category_of(own)};
    const char *file = file_of_function(naming, own);
    if (!file)
        return frame;
    struct firefox_function *function = &tables->functions.items[number];
    uint32_t source =
        number_in(&builder->sources, &tables->sources, intern_string(&tables->strings, file));
    if (function->source == NO_ID) {
        function->source = source;
        function->first_line = own->line.function_start ? own->line.function_start : NO_ID;
    }
    frame.line = function->source == source && own->line.number ? own->line.number : NO_ID;
    return frame;
}

static uint32_t add_call(struct builder *builder, uint32_t prefix, uint32_t function,
                         uint32_t inline_depth)
{
    struct firefox_tables *tables = builder->tables;
    uint32_t frame = map64_number(&builder->frames, pair(function, inline_depth));
    if (frame == tables->frames.count) {
        vec_push(&tables->frames,
                 make_frame(builder, &tables->profile->naming.functions.items[function]));
        vec_last(&tables->frames)->inline_depth = inline_depth;
    }
    uint32_t stack = map64_number(&builder->stacks, pair(prefix, frame));
    if (stack == tables->stacks.count)
        vec_push(&tables->stacks, (struct firefox_stack){prefix, frame});
    return stack;
}

static uint32_t add_stack(struct builder *builder, struct window *window, const struct entry *entry)
{
    struct firefox_tables *tables = builder->tables;
    const struct naming *naming = &tables->profile->naming;
    uint32_t stack = NO_ID;
    for (size_t i = window_stack(window, entry); i-- > 0;) {
        uint32_t frame = window->frames[i];
        for (uint32_t depth = 0; frame != NO_ID && depth <= naming->frames[frame].inlined_count;
             depth++)
            stack = add_call(
                builder, stack,
                nth_function_of_frame(naming, frame, naming->frames[frame].inlined_count - depth),
                depth);
    }
    return stack;
}

/* An id that is used again is another thread, and each CPU has an idle task of its own. */
static struct firefox_track *track_of(struct builder *builder, const struct entry *entry,
                                      uint32_t event, uint64_t duration_ns)
{
    struct firefox_tables *tables = builder->tables;
    const struct origin *origin = &entry->sample.origin;
    const struct thread *thread =
        machine_thread(&tables->session->machine, origin->tid, origin->time_ns);
    uint64_t since_ns = thread ? thread->since_ns : 0;
    int32_t cpu = origin->tid ? -1 : origin->cpu;
    const uint32_t key[] = {(uint32_t)origin->pid, (uint32_t)origin->tid,     (uint32_t)cpu, event,
                            (uint32_t)since_ns,    (uint32_t)(since_ns >> 32)};
    uint32_t number = intern_add(&builder->tracks, key, ARRAY_SIZE(key));
    if (number == tables->tracks.count)
        vec_push(&tables->tracks, (struct firefox_track){origin->pid, origin->tid, cpu, event,
                                                         .first_ns = origin->time_ns});
    struct firefox_track *track = &tables->tracks.items[number];
    track->comm = entry->task->name;
    track->last_ns = max_u64(track->last_ns, origin->time_ns + duration_ns);
    tables->first_ns = min_u64(tables->first_ns, origin->time_ns);
    tables->last_ns = max_u64(tables->last_ns, track->last_ns);
    return track;
}

/* The viewer gives meanings of its own to some keys, such as "type" and "cause". */
void firefox_add_key(struct buf *out, const char *field)
{
    AUTO_FREE char *key = must_asprintf("_%s", field);
    json_text_add_name(out, key);
}

static void spell_field(const struct field_value *field, struct buf *out)
{
    if (field->type == FIELD_TEXT)
        buf_add(out, field->data, field->count);
    else if (field->type == FIELD_BYTES)
        text_add_hex_bytes(out, field->data, field->count);
    else if (field->type == FIELD_SIGNED || field->type == FIELD_UNSIGNED)
        buf_printf(out, field->type == FIELD_SIGNED ? "%" PRId64 : "%" PRIu64, field->number);
    else
        for (size_t i = 0; i < field->count; i++)
            buf_printf(out, field->type == FIELD_SIGNED_ARRAY ? "%s%" PRId64 : "%s%" PRIu64,
                       i ? " " : "", ((const uint64_t *)field->data)[i]);
}

/* Values are text, as JavaScript would round a large number. */
static uint32_t add_fields(struct builder *builder, const struct entry *entry)
{
    struct firefox_tables *tables = builder->tables;
    builder->text.size = builder->decoded.count = 0;
    if (event_has_fields(&tables->profile->events.items[entry->event]))
        fields_decode(&builder->formats, entry->sample.payload, &builder->decoded);
    VEC_EACH (field, &builder->decoded) {
        builder->value.size = 0;
        spell_field(field, &builder->value);
        if (!builder->value.size)
            continue;
        uint32_t name = intern_string(&tables->strings, field->name);
        size_t known = builder->fields.count;
        if (map64_number(&builder->fields, pair(entry->event, name)) == known)
            vec_push(&tables->events.items[entry->event].fields, name);
        buf_add_char(&builder->text, ',');
        firefox_add_key(&builder->text, field->name);
        buf_add_char(&builder->text, ':');
        json_text_add_name(&builder->text, buf_string(&builder->value));
    }
    return intern_string(&tables->field_texts, buf_string(&builder->text));
}

static void take_entry(struct builder *builder, struct window *window, const struct entry *entry)
{
    struct firefox_tables *tables = builder->tables;
    const struct sample *sample = &entry->sample;
    const struct event *event = &tables->profile->events.items[entry->event];
    bool is_interval = event_is_interval(event), is_marker = firefox_marks(event);
    uint64_t time_ns = sample->origin.time_ns, duration_ns = is_interval ? sample->period : 0;
    uint32_t stack = add_stack(builder, window, entry);
    enum firefox_category category =
        is_interval ? category_of_state(state_of_leaf(sample->ip)) : CATEGORY_OTHER;
    if (category && stack != NO_ID) {
        struct firefox_frame *leaf = &tables->frames.items[tables->stacks.items[stack].frame];
        if (is_thread_state(
                intern_text(&tables->strings, tables->functions.items[leaf->function].name)))
            leaf->category = category;
    }
    struct firefox_track *track =
        track_of(builder, entry, is_marker ? tables->main_event : entry->event, duration_ns);
    if (entry->event == track->event)
        vec_push(&track->samples, (struct firefox_sample){time_ns, sample->period, stack});
    if (is_marker)
        vec_push(&track->markers, (struct firefox_marker){time_ns, duration_ns, stack, entry->event,
                                                          category, add_fields(builder, entry)});
}

static struct error *take_window(void *builder, struct window *window)
{
    for (struct entry entry; window_next(window, &entry);)
        if (entry.leaf != NO_ID)
            take_entry(builder, window, &entry);
    return NULL;
}

struct error *firefox_tables_build(struct firefox_tables *tables, const struct session *session,
                                   const struct profile *profile)
{
    *tables =
        (struct firefox_tables){.session = session, .profile = profile, .first_ns = UINT64_MAX};
    while (tables->main_event + 1 < profile->events.count &&
           !profile->tally.events.items[tables->main_event].samples)
        tables->main_event++;
    VEC_EACH (event, &profile->events)
        vec_push(&tables->events,
                 (struct firefox_event){.name = intern_string(&tables->strings, event->name)});
    AUTO(builder_deinit) struct builder builder = {.tables = tables};
    field_formats_init(&builder.formats, &session->recording.tracing);
    const struct ordered_request request = profile_in_order(profile, session);
    return ordered_read_all(&request, &(struct ordered_consumer){&builder, NULL, take_window});
}

void firefox_tables_deinit(struct firefox_tables *tables)
{
    intern_deinit(&tables->strings);
    intern_deinit(&tables->field_texts);
    VEC_EACH (event, &tables->events)
        vec_deinit(&event->fields);
    vec_deinit(&tables->events);
    vec_deinit(&tables->libraries);
    vec_deinit(&tables->sources);
    vec_deinit(&tables->functions);
    vec_deinit(&tables->frames);
    vec_deinit(&tables->stacks);
    VEC_EACH (track, &tables->tracks) {
        vec_deinit(&track->samples);
        vec_deinit(&track->markers);
    }
    vec_deinit(&tables->tracks);
}
