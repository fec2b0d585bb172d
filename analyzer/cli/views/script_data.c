/* As in the text form, every name is formatted once, beforehand. */
#include "analyzer/cli/views/script_data.h"

#include "analyzer/cli/views/csv.h"
#include "analyzer/export/json_text.h"
#include "format/fields.h"

/* What stands before each value of a sample, and after the last. */
static const struct form {
    const char *header, *time, *pid, *tid, *cpu, *comm, *event, *period, *symbol, *dso, *stack,
        *between_frames, *fields, *end;
} json_form = {"",
               "{\"time_ns\":",
               ",\"pid\":",
               ",\"tid\":",
               ",\"cpu\":",
               ",\"comm\":",
               ",\"event\":",
               ",\"period\":",
               ",\"symbol\":",
               ",\"dso\":",
               ",\"stack\":[",
               ",",
               "],\"fields\":",
               "}\n"},
  csv_form = {"time_ns,pid,tid,cpu,comm,event,period,symbol,dso,stack,fields" CSV_LINE_END,
              "",
              ",",
              ",",
              ",",
              ",",
              ",",
              ",",
              ",",
              ",",
              ",\"",
              ";",
              "\",",
              CSV_LINE_END};

/* Texts that follow each other in one buffer. */
struct texts {
    struct buf bytes;
    u64_vec ends;
};

struct scratch {
    struct decoded_fields fields;
    struct buf json, name;
    char padding[64]; /* keeps the next worker off our cache lines */
};

struct printer {
    const struct profile *profile;
    const struct script_data_options *options;
    const struct form *form;
    struct output *output;
    struct field_formats formats;
    struct texts comms, events;
    struct texts leaves, frames; /* both by function */
    struct scratch *scratches;   /* by worker */
};

static void texts_end_one(struct texts *texts)
{
    vec_push(&texts->ends, texts->bytes.size);
}

static ALWAYS_INLINE void add_text(struct buf *out, const struct texts *texts, uint32_t id)
{
    size_t start = id ? texts->ends.items[id - 1] : 0;
    buf_add(out, texts->bytes.data + start, texts->ends.items[id] - start);
}

static void texts_deinit(struct texts *texts)
{
    buf_deinit(&texts->bytes);
    vec_deinit(&texts->ends);
}

static void add_name(const struct printer *printer, struct buf *out, const char *before,
                     const char *name)
{
    buf_add_string(out, before);
    (printer->options->as_csv ? csv_add_name : json_text_add_name)(out, name);
}

static void add_frame(const struct printer *printer, struct buf *out,
                      const struct function *function)
{
    const struct naming *naming = &printer->profile->naming;
    const char *file = file_of_function(naming, function);
    if (printer->options->as_csv) {
        AUTO_FREE char *text =
            must_asprintf(file ? "%s (%s)" : "%s", name_of_function(naming, function),
                          intern_text(&naming->strings, function->srcline));
        csv_add_unquoted(out, text, ";");
        return;
    }
    add_name(printer, out, "{\"symbol\":", name_of_function(naming, function));
    add_name(printer, out, ",\"dso\":", printer->profile->objects.items[function->object].name);
    if (file) {
        add_name(printer, out, ",\"file\":", file);
        buf_printf(out, ",\"line\":%u", function->line.number);
    }
    buf_add_string(out, function->is_inlined ? ",\"inlined\":true}" : "}");
}

static void prepare_texts(struct printer *printer, const struct intern *thread_names)
{
    const struct profile *profile = printer->profile;
    const struct form *form = printer->form;
    for (uint32_t id = 0; id < intern_count(thread_names); id++) {
        add_name(printer, &printer->comms.bytes, form->comm, intern_text(thread_names, id));
        texts_end_one(&printer->comms);
    }
    VEC_EACH (event, &profile->events) {
        add_name(printer, &printer->events.bytes, form->event, event->name);
        buf_add_string(&printer->events.bytes, form->period);
        texts_end_one(&printer->events);
    }
    VEC_EACH (function, &profile->naming.functions) {
        add_name(printer, &printer->leaves.bytes, form->symbol,
                 name_of_function(&profile->naming, function));
        add_name(printer, &printer->leaves.bytes, form->dso,
                 profile->objects.items[function->object].name);
        buf_add_string(&printer->leaves.bytes, form->stack);
        texts_end_one(&printer->leaves);
        add_frame(printer, &printer->frames.bytes, function);
        buf_add_string(&printer->frames.bytes, form->between_frames);
        texts_end_one(&printer->frames);
    }
}

static ALWAYS_INLINE void add_number(struct buf *out, const char *before, uint64_t value,
                                     bool is_signed)
{
    bool is_negative = is_signed && (int64_t)value < 0;
    buf_add_string(out, before);
    if (is_negative)
        buf_add_char(out, '-');
    buf_add_decimal(out, is_negative ? -value : value, 1, '0');
}

static void add_value(struct scratch *scratch, const struct field_value *field)
{
    struct buf *out = &scratch->json;
    if (field->type == FIELD_SIGNED || field->type == FIELD_UNSIGNED) {
        add_number(out, ":", field->number, field->type == FIELD_SIGNED);
    } else if (field->type == FIELD_TEXT) {
        scratch->name.size = 0;
        buf_add(&scratch->name, field->data, field->count);
        buf_add_char(out, ':');
        json_text_add_name(out, buf_string(&scratch->name));
    } else {
        buf_add_string(out, ":[");
        for (size_t i = 0; i < field->count; i++)
            add_number(out, i ? "," : "",
                       field->type == FIELD_BYTES ? ((const uint8_t *)field->data)[i]
                                                  : ((const uint64_t *)field->data)[i],
                       field->type == FIELD_SIGNED_ARRAY);
        buf_add_char(out, ']');
    }
}

static void add_fields(const struct printer *printer, struct scratch *scratch,
                       struct cursor payload, struct buf *out)
{
    fields_decode(&printer->formats, payload, &scratch->fields);
    scratch->json.size = 0;
    buf_add_char(&scratch->json, '{');
    VEC_EACH (field, &scratch->fields) {
        buf_fill(&scratch->json, ',', field > scratch->fields.items);
        json_text_add_name(&scratch->json, field->name);
        add_value(scratch, field);
    }
    buf_add_char(&scratch->json, '}');
    (printer->options->as_csv ? csv_add_name : buf_add_string)(out, buf_string(&scratch->json));
}

static void add_stack(const struct printer *printer, struct window *window,
                      const struct entry *entry)
{
    const struct naming *naming = &printer->profile->naming;
    window->frames[0] = entry->leaf;
    size_t depth = printer->options->hides_callers ? 1 : window_stack(window, entry);
    for (size_t i = 0; i < depth && window->frames[i] != NO_ID; i++)
        for (uint32_t n = 0; n <= naming->frames[window->frames[i]].inlined_count; n++)
            add_text(&window->output, &printer->frames,
                     nth_function_of_frame(naming, window->frames[i], n));
    window->output.size--; /* what would come before another */
}

static ALWAYS_INLINE void add_sample(const struct printer *printer, const struct form *form,
                                     struct window *window, const struct entry *entry)
{
    struct buf *out = &window->output;
    const struct origin *origin = &entry->sample.origin;
    add_number(out, form->time, origin->time_ns, false);
    add_number(out, form->pid, (uint64_t)(int64_t)origin->pid, true);
    add_number(out, form->tid, (uint64_t)(int64_t)origin->tid, true);
    add_number(out, form->cpu, (uint64_t)(int64_t)origin->cpu, true);
    if (LIKELY(entry->task->name != NO_ID))
        add_text(out, &printer->comms, entry->task->name);
    else
        buf_printf(out, "%s\":%d\"", form->comm, origin->tid);
    add_text(out, &printer->events, entry->event);
    buf_add_decimal(out, entry->sample.period, 1, '0');
    add_text(out, &printer->leaves, printer->profile->naming.frames[entry->leaf].function);
    add_stack(printer, window, entry);
    buf_add_string(out, form->fields);
    if (event_has_fields(&printer->profile->events.items[entry->event]))
        add_fields(printer, &printer->scratches[window->worker], entry->sample.payload, out);
    else
        buf_add_string(out, "{}");
    buf_add_string(out, form->end);
}

static void format_window(void *context, struct window *window)
{
    const struct printer *printer = context;
    for (struct entry entry; window_next(window, &entry);) {
        if (UNLIKELY(entry.leaf == NO_ID))
            continue;
        if (printer->options->as_csv) /* a constant form has strings of known length */
            add_sample(printer, &csv_form, window, &entry);
        else
            add_sample(printer, &json_form, window, &entry);
    }
}

static struct error *write_window(void *context, struct window *window)
{
    return output_write(((struct printer *)context)->output, &window->output);
}

uint32_t script_data_details(const struct script_data_options *options,
                             const struct session *session)
{
    return DETAIL_SLICES | (options->with_lines ? DETAIL_LINES : 0) |
           (options->hides_callers || !session_has_stacks(session) ? DETAIL_NO_INLINED
                                                                   : DETAIL_CALLER_FRAMES);
}

struct error *script_data_print(const struct session *session, const struct profile *profile,
                                const struct script_data_options *options, struct output *output)
{
    struct printer printer = {.profile = profile,
                              .options = options,
                              .form = options->as_csv ? &csv_form : &json_form,
                              .output = output,
                              .scratches = must_calloc(profile->threads, sizeof(struct scratch))};
    field_formats_init(&printer.formats, &session->recording.tracing);
    prepare_texts(&printer, &session->machine.names);
    buf_add_string(&output->text, printer.form->header);
    const struct ordered_request request = profile_in_order(profile, session);
    struct error *error = ordered_read_all(
        &request, &(struct ordered_consumer){&printer, format_window, write_window});
    for (size_t i = 0; i < profile->threads; i++) {
        decoded_fields_deinit(&printer.scratches[i].fields);
        buf_deinit(&printer.scratches[i].json);
        buf_deinit(&printer.scratches[i].name);
    }
    free(printer.scratches);
    texts_deinit(&printer.comms);
    texts_deinit(&printer.events);
    texts_deinit(&printer.leaves);
    texts_deinit(&printer.frames);
    field_formats_deinit(&printer.formats);
    return error;
}
