/* Every name is formatted once, beforehand; printing a sample is then little more than copying. */
#include "analyzer/cli/views/script.h"

#include "analyzer/cli/views/payload.h"
#include "analyzer/samples/ordered.h"
#include "common/text.h"

enum {
    COMM_WIDTH = 16,
    ADDRESS_WIDTH = 16,
    SHORT_PIECE_BYTES = 96,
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
};

struct event_text {
    uint32_t fields;
    bool has_stacks, has_payload;
    struct piece label;
};

struct worker {
    struct resolver *resolver;
    struct payload_printer *payloads;
    uint32_t frames[MAX_STACK_FRAMES];
};

struct script {
    const struct analysis *analysis;
    const struct script_options *options;
    struct output *output;
    struct buf texts;
    VEC(struct event_text) events;
    VEC(struct piece) comms;
    struct frame_text *frames;
    struct worker **workers;
};

static ALWAYS_INLINE void add_piece(struct buf *out, const struct script *script,
                                    struct piece piece)
{
    const char *text = script->texts.data + piece.start;
    if (UNLIKELY(piece.size > SHORT_PIECE_BYTES)) {
        buf_add(out, text, piece.size);
        return;
    }
    memcpy(buf_room(out, SHORT_PIECE_BYTES), text,
           SHORT_PIECE_BYTES); /* a constant size needs no call */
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
    const struct recording *recording = &script->analysis->recording;
    size_t width = 0;
    VEC_EACH (event, &recording->events)
        width = max_u64(width, strlen(event->name));
    for (uint32_t i = 0; i < recording->events.count; i++) {
        const struct event *event = &recording->events.items[i];
        struct event_text text = {.fields = script_fields_of(script->options, recording, i),
                                  .label.start = script->texts.size};
        text.has_stacks =
            !script->options->hide_stacks &&
            ((event->attr.sample_type & (PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_STACK_USER)) ||
             script->analysis->options->inlined == CHOICE_YES);
        text.has_payload =
            event->attr.type == PERF_TYPE_TRACEPOINT && (event->attr.sample_type & PERF_SAMPLE_RAW);
        buf_fill(&script->texts, ' ', width - strlen(event->name));
        text_add_inert(&script->texts, event->name, "");
        buf_add_string(&script->texts, ": ");
        text.label.size = script->texts.size - text.label.start;
        vec_push(&script->events, text);
    }
}

static void prepare_comms(struct script *script)
{
    const struct intern *names = &script->analysis->machine.names;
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
        text_add_inert(texts, intern_text(&printer->naming->strings, function->line), "");
    }
    buf_add_char(texts, '\n');
    return (struct piece){start, texts->size - 1 - start};
}

static void prepare_frames(struct script *script)
{
    const struct analysis *analysis = script->analysis;
    const struct naming *naming = &analysis->naming;
    const struct field_choice *choice = &script->options->fields;
    struct frame_printer printer = {
        .texts = &script->texts,
        .naming = naming,
        .fields = ((choice->replaces ? 0 : FIELDS_OF_NAME & ~FIELD_SRCLINE) | choice->added) &
                  ~choice->removed};
    VEC_EACH (function, &naming->functions)
        vec_push(&printer.names, text_inert(name_of_function(naming, function)));
    VEC_EACH (object, &analysis->machine.objects)
        vec_push(&printer.paths, text_inert(object->path));
    script->frames = must_calloc(frames_count(&analysis->profile.frames), sizeof(*script->frames));
    for (uint32_t id = 0;
         printer.names.count && printer.paths.count && id < frames_count(&analysis->profile.frames);
         id++) {
        struct frame frame = frame_of(&analysis->profile.frames, id);
        const struct frame_name *name = &naming->frames[id];
        const struct object *object = &analysis->machine.objects.items[frame.object];
        size_t start = script->texts.size;
        for (uint32_t n = 0; n < name->inlined_count; n++)
            print_function(&printer, frame, name->offset,
                           naming->inlined.items[name->first_inlined + n]);
        struct piece own = print_function(&printer, frame, name->offset, name->function);
        script->frames[id] =
            (struct frame_text){{start, script->texts.size - start},
                                own,
                                object_is_elf(object) || object_is_in_kallsyms(object)};
    }
    string_vec_deinit(&printer.names);
    string_vec_deinit(&printer.paths);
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
    add_piece(out, script, name);
    buf_add_char(out, ' ');
}

static void add_origin(struct buf *out, const struct script *script, const struct event_text *event,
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
    if (fields & FIELD_TIME) {
        uint64_t fraction_ns = origin->time_ns % NS_PER_SECOND;
        buf_add_decimal(out, origin->time_ns / NS_PER_SECOND, 5, ' ');
        buf_add_char(out, '.');
        if (script->options->in_nanoseconds)
            buf_add_decimal(out, fraction_ns, 9, '0');
        else
            buf_add_decimal(out, fraction_ns / 1000, 6, '0');
        buf_add_string(out, ": ");
    }
}

/* What follows the address in a frame's line, without the newline. */
static ALWAYS_INLINE void add_name(struct buf *out, const struct script *script, uint32_t frame)
{
    if (LIKELY(frame != NO_ID)) /* else the file changed since the scan */
        add_piece(out, script, script->frames[frame].name);
}

static void add_stack(struct buf *out, const struct script *script, struct worker *worker,
                      uint32_t fields, const struct task *task, const struct sample *sample)
{
    size_t depth = resolve_stack(worker->resolver, task, sample, worker->frames);
    buf_add_char(out, '\n');
    for (size_t i = 0; i < depth; i++) {
        uint32_t frame = worker->frames[i];
        if (LIKELY(frame != NO_ID && script->frames[frame].shows_own_address &&
                   (fields & FIELD_IP))) {
            add_piece(out, script, script->frames[frame].lines);
            continue;
        }
        buf_add_char(out, '\t');
        if (fields & FIELD_IP)
            buf_add_hex(out, worker->resolver->addresses[i], ADDRESS_WIDTH);
        add_name(out, script, frame);
        buf_add_char(out, '\n');
    }
}

static void format_sample(const struct script *script, struct worker *worker,
                          const struct stream *stream, struct record record, struct buf *out)
{
    const struct analysis *analysis = script->analysis;
    struct sample sample;
    struct selected selected;
    if (!analysis_select(analysis, worker->resolver, stream, record, &sample, &selected))
        return;
    const struct task *task = selected.task;
    const struct event_text *event = &script->events.items[selected.event];
    /* Callers recur, but the leaf is seldom in the CPU's caches. Its two loads are begun early. */
    bool has_leaf = selected.leaf != NO_ID;
    const struct frame_text *leaf = &script->frames[has_leaf ? selected.leaf : 0];
    __builtin_prefetch(leaf);
    add_origin(out, script, event, task, &sample.origin);
    if (has_leaf && event->has_stacks) {
        __builtin_prefetch(script->texts.data + leaf->lines.start);
        __builtin_prefetch(script->texts.data + leaf->lines.start + SHORT_PIECE_BYTES - 1);
    }

    if (event->fields & FIELD_PERIOD) {
        buf_add_decimal(out, sample.period, 10, ' ');
        buf_add_char(out, ' ');
    }
    if (event->fields & FIELD_EVENT)
        add_piece(out, script, event->label);
    if ((event->fields & FIELD_TRACE) && event->has_payload && worker->payloads)
        payload_print(worker->payloads, sample.payload, out);
    if (event->fields & FIELD_ADDR) {
        buf_add_hex(out, sample.data_address, ADDRESS_WIDTH);
        if (sample.data_address)
            add_name(out, script, resolve_data(worker->resolver, task, &sample));
    }
    if ((event->fields & (FIELD_IP | FIELDS_OF_NAME)) && event->has_stacks) {
        add_stack(out, script, worker, event->fields, task, &sample);
    } else if (event->fields & (FIELD_IP | FIELDS_OF_NAME)) {
        if (event->fields & FIELD_IP) {
            buf_add_char(out, ' ');
            buf_add_hex(out, sample.ip, ADDRESS_WIDTH);
        }
        add_name(out, script, selected.leaf);
    }
    buf_add_char(out, '\n');
}

static void format_side_record(const struct script *script, struct worker *worker,
                               const struct stream *stream, struct record record, struct buf *out)
{
    struct side_record side;
    bool is_malformed;
    if (!recording_decode_side(&script->analysis->recording, stream, record, &side, &is_malformed))
        return;
    const struct task *task = resolve_task(worker->resolver, &side.origin);
    if (!task_passes(&script->analysis->options->filter, task, &side.origin))
        return;
    add_origin(out, script, &script->events.items[0], task, &side.origin);
    script_describe(&side, out);
}

static bool shows_payloads(const struct script *script)
{
    VEC_EACH (event, &script->events)
        if (event->fields & FIELD_TRACE)
            return true;
    return false;
}

static void format_record(void *context, size_t index, const struct stream *stream,
                          struct record record, struct buf *out)
{
    const struct script *script = context;
    const struct analysis *analysis = script->analysis;
    struct worker *worker = script->workers[index];
    if (UNLIKELY(!worker)) {
        worker = script->workers[index] = must_calloc(1, sizeof(*worker));
        worker->resolver = analysis_create_resolver(analysis);
        if (analysis->recording.tracing.formats.count && shows_payloads(script))
            worker->payloads =
                payload_printer_create(&analysis->recording.tracing, &analysis->locator.kernel);
    }
    if (record.type == PERF_RECORD_SAMPLE)
        format_sample(script, worker, stream, record, out);
    else if (script_shows(script->options, record.type))
        format_side_record(script, worker, stream, record, out);
}

static struct error *write_text(void *context, const struct buf *text)
{
    return output_write(((struct script *)context)->output, text);
}

struct error *script_print(const struct analysis *analysis, const struct script_options *options,
                           struct output *output)
{
    struct script script = {.analysis = analysis,
                            .options = options,
                            .output = output,
                            .workers = must_calloc(analysis->threads, sizeof(struct worker *))};
    prepare_events(&script);
    prepare_comms(&script);
    prepare_frames(&script);
    buf_fill(&script.texts, 0, SHORT_PIECE_BYTES);
    const struct merge_consumer consumer = {&script, format_record, write_text};
    struct error *error =
        merge_run(&analysis->recording, &analysis->profile, &consumer, analysis->threads);
    for (size_t i = 0; i < analysis->threads; i++) {
        if (!script.workers[i])
            continue;
        resolver_destroy(script.workers[i]->resolver);
        payload_printer_destroy(script.workers[i]->payloads);
        free(script.workers[i]);
    }
    free(script.workers);
    free(script.frames);
    vec_deinit(&script.comms);
    vec_deinit(&script.events);
    buf_deinit(&script.texts);
    return error;
}
