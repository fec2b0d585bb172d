/* Every name is formatted once, beforehand; printing a sample is then little more than copying. */
#include "analyzer/cli/views/script.h"

#include "analyzer/cli/views/payload.h"
#include "analyzer/cli/views/script_code.h"
#include "common/text.h"

enum {
    COMM_WIDTH = 16,
    ADDRESS_WIDTH = 16,
    LABEL_BYTES = 32,
    SHORT_PIECE_BYTES = 96,
    LINE_STARTS = 64,
    FIELDS_OF_NAME = FIELD_SYM | FIELD_SYMOFF | FIELD_DSO | FIELD_SRCLINE
};

/* A part of the script's `texts`. */
struct piece {
    size_t start, size;
};

/* A frame's lines in a stack: each a tab, an address and a name, perhaps with a source line under
 * it. */
struct frame_text {
    struct piece lines;     /* with those of the functions that are inlined there */
    struct piece name;      /* what follows the address in its own line, without the last newline */
    bool shows_own_address; /* otherwise the frame has none, and the sample's is printed */
    bool is_last;           /* that a stack shows */
};

struct event_text {
    uint32_t fields;
    bool has_stacks, has_payload, is_hidden;
    struct piece label;
    const struct frame_text *frames; /* by frame */
};

struct script {
    const struct session *session;
    const struct profile *profile;
    const struct script_options *options;
    struct output *output;
    struct buf texts;
    VEC(struct event_text) events;
    VEC(struct piece) comms;
    /* The texts of all frames, once for each choice of the fields that name them. */
    struct map64 spellings;
    struct frame_text *frames[EVENT_CLASSES];
    struct sampled_code *codes; /* by frame; NULL if none are shown */
    struct time_base {
        uint64_t time_ns;
        bool is_set;
    } * base; /* NULL unless times are relative; then lines are made one at a time */
    struct payload_printer **payloads; /* by worker; NULL if none are shown */
};

static ALWAYS_INLINE void add_piece(struct buf *out, const struct script *script,
                                    struct piece piece, size_t usual_bytes)
{
    const char *text = script->texts.data + piece.start;
    char *at = buf_room(out, piece.size + SHORT_PIECE_BYTES);
    /* A constant size needs no call. */
    if (piece.size <= usual_bytes)
        memcpy(at, text, usual_bytes);
    else
        memcpy(at, text, piece.size);
    out->size += piece.size;
}

static void add_signed(struct buf *out, int32_t value, size_t width, char padding)
{
    if (value >= 0)
        buf_add_decimal(out, (uint32_t)value, width, padding);
    else
        buf_printf(out, "%*d", (int)width, value);
}

static void prepare_events(struct script *script)
{
    const struct recording *recording = &script->session->recording;
    size_t width = 0;
    for (size_t i = 0; i < recording->events.count; i++) {
        const struct event *event = &recording->events.items[i];
        if (!event->is_hidden || filter_passes_event(&script->session->filter, i))
            width = max_u64(width, strlen(event->name));
    }
    for (uint32_t i = 0; i < recording->events.count; i++) {
        const struct event *event = &recording->events.items[i];
        struct event_text text = {.fields = script_fields_of(script->options, recording, i),
                                  .label.start = script->texts.size};
        text.has_stacks =
            !script->options->hide_stacks &&
            (attr_has_stacks(&event->attr) || script->session->options->inlined == CHOICE_YES);
        text.has_payload = attr_has_payload(&event->attr);
        buf_fill(&script->texts, ' ', width - min_u64(width, strlen(event->name)));
        text_add_inert(&script->texts, event->name, "");
        buf_add_string(&script->texts, ": ");
        text.label.size = script->texts.size - text.label.start;
        vec_push(&script->events, text);
    }
}

static void prepare_comms(struct script *script)
{
    const struct intern *names = &script->session->machine.names;
    for (uint32_t id = 0; id < intern_count(names); id++) {
        const char *name = intern_text(names, id);
        size_t start = script->texts.size;
        if (*name == '#' || *name == ' ') /* the line would pass for a comment or a frame */
            buf_printf(&script->texts, "\\x%02x", *name++);
        text_add_inert(&script->texts, name, "");
        vec_push(&script->comms, (struct piece){start, script->texts.size - start});
    }
}

struct frame_printer {
    struct buf *texts;
    const struct naming *naming;
    uint32_t fields;
    string_vec names, paths; /* inert, by function and by object */
};

/* As in perf 6.1, a stack shows offsets in the file for user code, and addresses for the kernel. */
static struct piece print_function(const struct frame_printer *printer, struct frame frame,
                                   uint32_t offset, uint32_t id)
{
    struct buf *texts = printer->texts;
    const struct function *function = &printer->naming->functions.items[id];
    uint32_t adjustment = frame.flags & FRAME_RETURN ? 1 : 0;
    buf_add_char(texts, '\t');
    buf_add_hex(texts, frame.offset + adjustment, ADDRESS_WIDTH);
    size_t start = texts->size;
    if (printer->fields & (FIELD_SYM | FIELD_SYMOFF)) {
        buf_add_char(texts, ' ');
        buf_add_string(texts, printer->names.items[id]);
    }
    if ((printer->fields & FIELD_SYMOFF) && function->quality != NAME_NONE &&
        frame.object > OBJECT_TRUNCATED) {
        buf_add_string(texts, "+0x");
        buf_add_hex(texts, (uint64_t)offset + adjustment, 1);
    }
    if (function->is_inlined) {
        buf_add_string(texts, INLINED_MARK);
    } else if (printer->fields & FIELD_DSO) {
        buf_add_string(texts, " (");
        buf_add_string(texts, printer->paths.items[function->object]);
        buf_add_char(texts, ')');
    }
    if (printer->fields & FIELD_SRCLINE) {
        buf_add_string(texts, "\n  ");
        text_add_inert(texts, intern_text(&printer->naming->strings, function->srcline), "");
    }
    buf_add_char(texts, '\n');
    return (struct piece){start, texts->size - 1 - start};
}

static struct frame_text *spell_frames(struct script *script, uint32_t fields)
{
    const struct profile *profile = script->profile;
    const struct naming *naming = &profile->naming;
    const string_vec *last_frames = &script->options->last_frames;
    struct frame_printer printer = {.texts = &script->texts, .naming = naming, .fields = fields};
    VEC_EACH (function, &naming->functions)
        vec_push(&printer.names, text_inert(name_of_function(naming, function)));
    VEC_EACH (object, &profile->objects)
        vec_push(&printer.paths, text_inert(object->path));
    struct frame_text *frames = must_calloc(frames_count(&profile->frames), sizeof(*frames));
    for (uint32_t id = 0;
         printer.names.count && printer.paths.count && id < frames_count(&profile->frames); id++) {
        struct frame frame = frame_of(&profile->frames, id);
        const struct frame_name *name = &naming->frames[id];
        const struct object *object = &profile->objects.items[frame.object];
        size_t start = script->texts.size;
        for (uint32_t n = 0; n < name->inlined_count; n++)
            print_function(&printer, frame, name->offset,
                           naming->inlined.items[name->first_inlined + n]);
        struct piece own = print_function(&printer, frame, name->offset, name->function);
        frames[id] = (struct frame_text){
            {start, script->texts.size - start},
            own,
            object_is_elf(object) || object_is_in_kallsyms(object),
            last_frames->count &&
                filter_admits(last_frames,
                              name_of_function(naming, function_of_frame(naming, id)))};
    }
    string_vec_deinit(&printer.names);
    string_vec_deinit(&printer.paths);
    return frames;
}

static void prepare_frames(struct script *script)
{
    for (size_t i = 0; i < script->events.count; i++) {
        const struct field_choice *choice =
            script_choice_for(script->options, &script->session->recording.events.items[i]);
        uint32_t fields = ((choice->replaces ? 0 : ~(uint32_t)FIELD_SRCLINE) | choice->added) &
                          ~choice->removed & FIELDS_OF_NAME;
        uint32_t number = map64_number(&script->spellings, fields);
        if (!script->frames[number])
            script->frames[number] = spell_frames(script, fields);
        script->events.items[i].frames = script->frames[number];
        script->events.items[i].is_hidden = choice->hides_events;
    }
}

static ALWAYS_INLINE void add_comm(struct buf *out, const struct script *script,
                                   const struct task *task, bool is_padded)
{
    if (UNLIKELY(task->name == NO_ID)) {
        char name[16];
        snprintf(name, sizeof(name), ":%d", task->tid);
        buf_printf(out, "%*s ", is_padded ? COMM_WIDTH : 0, name);
        return;
    }
    struct piece name = script->comms.items[task->name];
    if (is_padded && name.size < COMM_WIDTH)
        buf_fill(out, ' ', COMM_WIDTH - name.size);
    add_piece(out, script, name, COMM_WIDTH);
    buf_add_char(out, ' ');
}

static uint64_t relative_time(const struct script *script, uint64_t time_ns)
{
    struct time_base *base = script->base;
    uint64_t since_ns = base->is_set ? time_ns - base->time_ns : 0;
    if (!base->is_set || script->options->from_previous)
        *base = (struct time_base){time_ns, true};
    return since_ns;
}

static void add_task(struct buf *out, const struct script *script, const struct event_text *event,
                     const struct task *task, const struct origin *origin)
{
    uint32_t fields = event->fields;
    if (fields & FIELD_COMM)
        add_comm(out, script, task, !event->has_stacks || !(fields & FIELD_IP));
    if ((fields & FIELD_PID) && (fields & FIELD_TID)) {
        add_signed(out, origin->pid, 5, ' ');
        buf_add_char(out, '/');
        size_t start = out->size;
        add_signed(out, origin->tid, 1, ' ');
        buf_fill(out, ' ', 6 - min_u64(5, out->size - start));
    } else if (fields & (FIELD_PID | FIELD_TID)) {
        add_signed(out, fields & FIELD_PID ? origin->pid : origin->tid, 5, ' ');
        buf_add_char(out, ' ');
    }
    if (fields & FIELD_CPU) {
        buf_add_char(out, '[');
        add_signed(out, origin->cpu < 0 ? 0 : origin->cpu, 3, '0');
        buf_add_string(out, "] ");
    }
}

/* How the lines of one thread begin. The same few threads take turns for a long while. */
struct line_start {
    const struct event_text *event;
    int32_t pid, tid, cpu;
    uint32_t name, size;
    char text[48];
};

/* A number that is seldom another than in the last line, as it was printed there. */
struct last_number {
    uint64_t value;
    size_t size; /* 0 at first */
    char text[24];
};

struct last_lines {
    struct line_start starts[LINE_STARTS];
    struct last_number seconds, period;
};

static ALWAYS_INLINE void add_number(struct buf *out, struct last_number *last, uint64_t value,
                                     size_t width, char suffix)
{
    if (LIKELY(last->value == value && last->size)) {
        memcpy(buf_room(out, sizeof(last->text)), last->text, sizeof(last->text));
        out->size += last->size;
        return;
    }
    size_t start = out->size;
    buf_add_decimal(out, value, width, ' ');
    buf_add_char(out, suffix);
    *last = (struct last_number){.value = value, .size = out->size - start};
    memcpy(last->text, buf_room(out, sizeof(last->text)) - last->size, sizeof(last->text));
}

static ALWAYS_INLINE void add_line_start(struct buf *out, const struct script *script,
                                         const struct event_text *event, const struct entry *entry,
                                         struct line_start *starts)
{
    const struct origin *origin = &entry->sample.origin;
    struct line_start *known = &starts[(uint32_t)origin->cpu % LINE_STARTS];
    if (LIKELY(known->event == event && known->tid == origin->tid && known->pid == origin->pid &&
               known->cpu == origin->cpu && known->name == entry->task->name)) {
        memcpy(buf_room(out, sizeof(known->text)), known->text, sizeof(known->text));
        out->size += known->size;
        return;
    }
    size_t start = out->size;
    add_task(out, script, event, entry->task, origin);
    size_t size = out->size - start;
    if (size > sizeof(known->text))
        return;
    *known = (struct line_start){
        event, origin->pid, origin->tid, origin->cpu, entry->task->name, (uint32_t)size, ""};
    memcpy(known->text, buf_room(out, sizeof(known->text)) - size, sizeof(known->text));
}

static ALWAYS_INLINE void add_mode_and_time(struct buf *out, const struct script *script,
                                            uint32_t fields, const struct entry *entry,
                                            const struct origin *origin, struct last_lines *last)
{
    if (UNLIKELY(fields & FIELD_MODE))
        script_add_mode(entry->record, out);
    if (UNLIKELY(fields & FIELD_TIME_OF_DAY))
        script_add_time_of_day(&script->session->recording.features, origin->time_ns,
                               script->options->in_nanoseconds, out);
    if (fields & FIELD_TIME) {
        uint64_t time_ns =
            UNLIKELY(script->base) ? relative_time(script, origin->time_ns) : origin->time_ns;
        add_number(out, &last->seconds, time_ns / NS_PER_SECOND, 5, '.');
        buf_add_fraction(out, time_ns, script->options->in_nanoseconds);
        buf_add_string(out, ": ");
    }
}

/* What follows the address in a frame's line, without the newline. */
static ALWAYS_INLINE void add_name(struct buf *out, const struct script *script,
                                   const struct event_text *event, uint32_t frame)
{
    if (LIKELY(frame != NO_ID)) /* else the file changed since the scan */
        add_piece(out, script, event->frames[frame].name, SHORT_PIECE_BYTES);
}

static size_t cut_stack(const struct script *script, const struct event_text *event,
                        const uint32_t *frames, size_t depth)
{
    depth = script->options->max_depth ? min_u64(depth, script->options->max_depth) : depth;
    for (size_t i = 0; i < depth; i++)
        if (frames[i] != NO_ID && event->frames[frames[i]].is_last)
            return i + 1;
    return depth;
}

static void add_stack(struct buf *out, const struct script *script, struct window *window,
                      const struct event_text *event, const struct entry *entry)
{
    const struct frame_text *texts = event->frames;
    uint32_t fields = event->fields;
    size_t depth = window_stack(window, entry);
    if (UNLIKELY(script->options->max_depth || script->options->last_frames.count))
        depth = cut_stack(script, event, window->frames, depth);
    buf_add_char(out, '\n');
    for (size_t i = 0; i < depth; i++) {
        uint32_t frame = window->frames[i];
        if (LIKELY(frame != NO_ID && texts[frame].shows_own_address && (fields & FIELD_IP))) {
            add_piece(out, script, texts[frame].lines, SHORT_PIECE_BYTES);
            continue;
        }
        buf_add_char(out, '\t');
        if (fields & FIELD_IP)
            buf_add_hex(out, window->resolver->addresses[i], ADDRESS_WIDTH);
        add_name(out, script, event, frame);
        buf_add_char(out, '\n');
    }
}

static void format_sample(const struct script *script, struct window *window,
                          const struct entry *entry, struct last_lines *last)
{
    struct buf *out = &window->output;
    const struct sample *sample = &entry->sample;
    const struct task *task = entry->task;
    const struct event_text *event = &script->events.items[entry->event];
    if (UNLIKELY(event->is_hidden))
        return;
    /* Callers recur, but the leaf is seldom in the CPU's caches. Its two loads are begun early. */
    bool has_leaf = entry->leaf != NO_ID;
    const struct frame_text *leaf = &event->frames[has_leaf ? entry->leaf : 0];
    __builtin_prefetch(leaf);
    add_line_start(out, script, event, entry, last->starts);
    add_mode_and_time(out, script, event->fields, entry, &sample->origin, last);
    if (has_leaf && event->has_stacks) {
        __builtin_prefetch(script->texts.data + leaf->lines.start);
        __builtin_prefetch(script->texts.data + leaf->lines.start + SHORT_PIECE_BYTES - 1);
    }

    if (event->fields & FIELD_PERIOD)
        add_number(out, &last->period, sample->period, 10, ' ');
    if (event->fields & FIELD_EVENT)
        add_piece(out, script, event->label, LABEL_BYTES);
    if ((event->fields & FIELD_TRACE) && event->has_payload && script->payloads)
        payload_print(script->payloads[window->worker], sample->payload, out);
    if (event->fields & FIELD_ADDR) {
        buf_add_hex(out, sample->data_address, ADDRESS_WIDTH);
        if (sample->data_address)
            add_name(out, script, event, resolve_data(window->resolver, task, sample));
    }
    if (UNLIKELY(event->fields >= FIELD_DATA_SOURCE))
        script_add_access(event->fields,
                          script->session->recording.layouts[entry->event].sample_type, sample,
                          out);
    if ((event->fields & (FIELD_IP | FIELDS_OF_NAME)) && event->has_stacks) {
        add_stack(out, script, window, event, entry);
    } else if (event->fields & (FIELD_IP | FIELDS_OF_NAME)) {
        if (event->fields & FIELD_IP) {
            buf_add_char(out, ' ');
            /* The sampled frame may be hidden. */
            buf_add_hex(out,
                        window->request->frame_filter ? window->resolver->addresses[0] : sample->ip,
                        ADDRESS_WIDTH);
        }
        add_name(out, script, event, entry->leaf);
    }
    if (UNLIKELY(event->fields & (FIELD_BRANCHES | FIELD_NAMED_BRANCHES)))
        script_add_branches(event->fields, script->profile, window, entry);
    if (UNLIKELY(script->codes))
        script_add_code(event->fields, has_leaf ? &script->codes[entry->leaf] : NULL, out);
    buf_add_char(out, '\n');
}

static void format_side_record(const struct script *script, const struct entry *entry,
                               struct last_lines *last, struct buf *out)
{
    if (!task_passes(&script->session->filter, entry->task, &entry->side.origin))
        return;
    const struct event_text *event = &script->events.items[0];
    add_task(out, script, event, entry->task, &entry->side.origin);
    add_mode_and_time(out, script, event->fields, entry, &entry->side.origin, last);
    script_describe(&entry->side, out);
}

static bool shows_any(const struct script *script, uint32_t fields)
{
    VEC_EACH (event, &script->events)
        if (event->fields & fields)
            return true;
    return false;
}

static void format_window(void *context, struct window *window)
{
    const struct script *script = context;
    const struct session *session = script->session;
    if (script->payloads && !script->payloads[window->worker])
        script->payloads[window->worker] =
            payload_printer_create(&session->recording.tracing, &session->locator.kernel);
    struct last_lines last = {0};
    for (struct entry entry; window_next(window, &entry);) {
        if (LIKELY(entry.event != NO_ID))
            format_sample(script, window, &entry, &last);
        else
            format_side_record(script, &entry, &last, &window->output);
    }
}

static struct error *write_window(void *context, struct window *window)
{
    return output_write(((struct script *)context)->output, &window->output);
}

static struct error *format_and_write_window(void *context, struct window *window)
{
    format_window(context, window);
    return write_window(context, window);
}

struct error *script_print(struct session *session, const struct profile *profile,
                           const struct script_options *options, struct output *output)
{
    struct time_base base = {0};
    struct script script = {.session = session,
                            .profile = profile,
                            .options = options,
                            .output = output,
                            .base = options->from_first || options->from_previous ? &base : NULL};
    prepare_events(&script);
    prepare_comms(&script);
    prepare_frames(&script);
    buf_fill(&script.texts, 0, SHORT_PIECE_BYTES);
    if (session->recording.tracing.formats.count && shows_any(&script, FIELD_TRACE))
        script.payloads = must_calloc(profile->threads, sizeof(struct payload_printer *));
    if (shows_any(&script, FIELD_CODE | FIELD_CODE_SIZE))
        script.codes = script_read_code(&session->locator, profile);
    struct ordered_request request = profile_in_order(profile, session);
    request.side_types = script_side_types(options);
    struct error *error = ordered_read_all(
        &request, script.base ? &(struct ordered_consumer){&script, NULL, format_and_write_window}
                              : &(struct ordered_consumer){&script, format_window, write_window});
    for (size_t i = 0; script.payloads && i < profile->threads; i++)
        payload_printer_destroy(script.payloads[i]);
    free(script.payloads);
    free(script.codes);
    for (size_t i = 0; i < EVENT_CLASSES; i++)
        free(script.frames[i]);
    map64_deinit(&script.spellings);
    vec_deinit(&script.comms);
    vec_deinit(&script.events);
    buf_deinit(&script.texts);
    return error;
}
