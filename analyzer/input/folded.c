#include "analyzer/input/folded.h"

#include "analyzer/input/counted.h"
#include "common/text.h"
#include "common/units.h"

#include <ctype.h>
#include <inttypes.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define HEADER "# dotperf folded "
#define NOTE "#: "
#define MAX_LINE_BYTES (16 * MIB)
#define MAX_TOTAL (UINT64_C(1) << 62)
#define MILLION UINT64_C(1000000)

enum { MAX_DEPTH = 65536, MAX_FIELDS = 64, MAX_WARNINGS = 100, SHOWN_BYTES = 60 };

struct parser {
    struct recording *recording;
    struct counted *counted;
    uint64_t line_number;
    bool has_notes;

    struct intern tokens; /* what stands between semicolons */
    u32_vec function_of_token;
    struct intern event_names;
    u32_vec context; /* of the lines to come */
    uint32_t context_id;
    u32_vec stack, frame;

    struct count total;
    uint64_t stack_lines, lines_with_two_counts;
    bool has_fractions;
    struct buf text;
};

static void parser_deinit(struct parser *parser)
{
    intern_deinit(&parser->tokens);
    vec_deinit(&parser->function_of_token);
    intern_deinit(&parser->event_names);
    vec_deinit(&parser->context);
    vec_deinit(&parser->stack);
    vec_deinit(&parser->frame);
    buf_deinit(&parser->text);
}

/* A piece of a line. */
struct text {
    const char *at;
    size_t size;
};

static bool take_prefix(struct text *text, const char *prefix)
{
    size_t size = strlen(prefix);
    if (text->size < size || memcmp(text->at, prefix, size) != 0)
        return false;
    *text = (struct text){text->at + size, text->size - size};
    return true;
}

static void trim_end(struct text *text)
{
    while (text->size && isblank((unsigned char)text->at[text->size - 1]))
        text->size--;
}

/* The mark may be on any line, as files get joined. */
static struct text tidy(struct text line)
{
    take_prefix(&line, BYTE_ORDER_MARK);
    trim_end(&line);
    return line;
}

struct number {
    uint64_t whole, millionths; /* the first is at most MAX_TOTAL */
};

/* Cuts a number, and the blanks before it, off the end of a line that has more than that. */
static bool take_number(struct text *line, struct number *number)
{
    size_t first = line->size, digits = 0;
    while (first && !isblank((unsigned char)line->at[first - 1]))
        first--;
    *number = (struct number){0};
    uint64_t tenths = 0, place = 0; /* of a millionth, to round by */
    bool is_fraction = false;
    for (size_t i = first; i < line->size; i++) {
        uint64_t digit = (uint64_t)(line->at[i] - '0');
        if (line->at[i] == '.' && !is_fraction) {
            is_fraction = true;
            place = MILLION;
            continue;
        }
        if (digit > 9)
            return false;
        digits++;
        tenths += digit * place;
        place /= 10;
        if (!is_fraction)
            number->whole = number->whole > MAX_TOTAL / 10
                                ? MAX_TOTAL
                                : min_u64(number->whole * 10 + digit, MAX_TOTAL);
    }
    if (!first || !digits)
        return false;
    number->millionths = (tenths + 5) / 10;
    line->size = first;
    trim_end(line);
    return true;
}

static bool is_stack(struct text line)
{
    struct number count;
    return take_number(&line, &count);
}

/* A thread's name may begin with '#' too. */
static bool is_comment(struct text line)
{
    return !line.size ||
           (line.at[0] == '#' && (line.size == 1 || isblank((unsigned char)line.at[1]) ||
                                  !memchr(line.at, ';', line.size) || !is_stack(line)));
}

static size_t line_length(const char *text, size_t size)
{
    size_t length = 0;
    while (length < size && text[length] != '\n' && text[length] != '\r')
        length++;
    return length;
}

enum likeness folded_likeness(const char *start, size_t size, bool is_all)
{
    if (!size || memchr(start, '\0', size))
        return NOT_FOLDED;
    for (size_t at = 0; at < size;) {
        size_t length = line_length(start + at, size - at);
        struct text line = tidy((struct text){start + at, length});
        at += length + 1;
        if (take_prefix(&line, HEADER))
            return SURELY_FOLDED;
        if (at > size && !is_all)
            break;
        if (!is_comment(line))
            return is_stack(line)                    ? SURELY_FOLDED
                   : memchr(line.at, ';', line.size) ? MAYBE_FOLDED
                                                     : NOT_FOLDED;
    }
    return is_all ? NOT_FOLDED : MAYBE_FOLDED;
}

static uint32_t add_string(struct parser *parser, const char *text)
{
    return text ? intern_string(&parser->counted->strings, text) : NO_ID;
}

/* The marks of stackcollapse-perf, bcc and async-profiler. */
static uint32_t function_of_name(struct parser *parser, struct text name)
{
    enum { MARK_BYTES = sizeof("_[k]") - 1 };
    const char *mark = name.size > MARK_BYTES ? name.at + name.size - MARK_BYTES : "    ";
    bool is_marked = !memcmp(mark, "_[", 2) && mark[3] == ']' && strchr("kij01", mark[2]);
    int kind = is_marked ? mark[2] : ' ';
    const uint32_t words[COUNTED_FUNCTION_WORDS] = {
        intern_bytes(&parser->counted->strings, name.at, name.size - (is_marked ? MARK_BYTES : 0)),
        add_string(parser, kind == 'k'           ? "[kernel.kallsyms]"
                           : strchr("j01", kind) ? "[jit]"
                                                 : NULL),
        NO_ID, NO_ID,
        kind == 'k'   ? COUNTED_IN_KERNEL
        : kind == 'i' ? COUNTED_INLINED
                      : 0};
    parser->counted->has_objects |= words[COUNTED_OBJECT] != NO_ID;
    return intern_add(&parser->counted->functions, words, ARRAY_SIZE(words));
}

static uint32_t function_of_token(struct parser *parser, struct text token)
{
    uint32_t id = intern_bytes(&parser->tokens, token.at, token.size);
    if (id == parser->function_of_token.count)
        vec_push(&parser->function_of_token, function_of_name(parser, token));
    return parser->function_of_token.items[id];
}

/* An event that is named again keeps what was first said of it. */
static struct error *choose_event(struct parser *parser, const char *name, bool counts_time,
                                  bool is_exhaustive)
{
    struct event_list *events = &parser->recording->events;
    uint32_t id = parser->context.items[COUNTED_EVENT] = intern_string(&parser->event_names, name);
    if (id < events->count)
        return NULL;
    if (id == MAX_EVENTS)
        return error_new("there are more than the limit of %d events", MAX_EVENTS);
    struct perf_event_attr attr = {.type = PERF_TYPE_SOFTWARE,
                                   .config = counts_time ? PERF_COUNT_SW_CPU_CLOCK
                                                         : PERF_COUNT_SW_BPF_OUTPUT,
                                   .sample_period = is_exhaustive};
    if (counts_time && is_exhaustive)
        attr = (struct perf_event_attr){.type = PERF_TYPE_TRACEPOINT, .config1 = INTERVAL_MARK};
    vec_push(events, (struct event){.name = must_strdup(name), .attr = attr, .leader = id});
    return NULL;
}

static struct error *ensure_event(struct parser *parser)
{
    return parser->recording->events.count ? NULL : choose_event(parser, "samples", false, false);
}

static void end_frame(struct parser *parser)
{
    if (parser->frame.count)
        vec_push(&parser->stack,
                 intern_add(&parser->counted->frames, parser->frame.items, parser->frame.count));
    parser->frame.count = 0;
}

static struct error *add_stack(struct parser *parser, struct text names, struct count count)
{
    struct counted *counted = parser->counted;
    if (parser->context_id == NO_ID) {
        TRY(ensure_event(parser));
        parser->context_id =
            intern_add(&counted->contexts, parser->context.items, parser->context.count);
    }
    parser->stack.count = 0;
    vec_push(&parser->stack, parser->context_id);
    for (size_t at = 0, depth = 0; at <= names.size; depth++) {
        if (depth == MAX_DEPTH)
            return error_new("its stack has more than the limit of %d frames", MAX_DEPTH);
        const char *end = memchr(names.at + at, ';', names.size - at);
        struct text token = {names.at + at, end ? (size_t)(end - names.at) - at : names.size - at};
        uint32_t function = function_of_token(parser, token);
        if (!(intern_key(&counted->functions, function)[COUNTED_FLAGS] & COUNTED_INLINED))
            end_frame(parser);
        vec_push(&parser->frame, function);
        at += token.size + 1;
    }
    end_frame(parser);
    uint32_t id = intern_add(&counted->stacks, parser->stack.items, parser->stack.count);
    vec_extend(&counted->counts, (size_t)id + 1);
    counted->counts.items[id].samples += count.samples;
    counted->counts.items[id].period += count.period;
    parser->total.samples += count.samples;
    parser->total.period += count.period;
    parser->stack_lines++;
    return max_u64(parser->total.samples, parser->total.period) < MAX_TOTAL
               ? NULL
               : error_new("the counts add up to the limit of 2^62; use a larger unit");
}

static struct error *malformed(struct text line, const char *form)
{
    size_t hidden = line.size - min_u64(line.size, SHOWN_BYTES);
    return error_new(
        "'%s%.*s' is not a folded stack, as in '%s'; correct it, or begin it with '# '",
        hidden ? "..." : "", (int)(line.size - hidden), line.at + hidden, form);
}

/* Until settle_plain_counts(), `samples` holds the millionths. */
static struct error *parse_plain_stack(struct parser *parser, struct text line)
{
    struct number count;
    if (!take_number(&line, &count))
        return malformed(line, "main;work 12");
    parser->has_fractions |= count.millionths > 0;
    parser->lines_with_two_counts += is_stack(line);
    return add_stack(parser, line, (struct count){count.millionths, count.whole});
}

static struct error *parse_noted_stack(struct parser *parser, struct text line)
{
    struct text names = line;
    struct number samples, period;
    if (!take_number(&names, &period) || !take_number(&names, &samples) || period.millionths ||
        samples.millionths)
        return malformed(line, "main;work SAMPLES PERIOD");
    return add_stack(parser, names, (struct count){samples.whole, period.whole});
}

static struct error *note_frame(struct parser *parser, const json_t *note)
{
    const char *token = json_get_string(note, "frame", NULL),
               *symbol = json_get_string(note, "symbol", NULL);
    if (!token || !symbol)
        return error_new("a note on a frame needs the strings \"frame\" and \"symbol\"");
    const uint32_t words[COUNTED_FUNCTION_WORDS] = {
        add_string(parser, symbol), add_string(parser, json_get_string(note, "dso", NULL)),
        add_string(parser, json_get_string(note, "build_id", NULL)),
        add_string(parser, json_get_string(note, "object", NULL)),
        (json_get_bool(note, "kernel") ? COUNTED_IN_KERNEL : 0) |
            (json_get_bool(note, "inlined") ? COUNTED_INLINED : 0) |
            (json_get_bool(note, "elided") ? COUNTED_ELIDED : 0)};
    parser->counted->has_elided |= json_get_bool(note, "elided");
    parser->counted->has_objects |= words[COUNTED_OBJECT] != NO_ID;
    uint32_t id = intern_string(&parser->tokens, token);
    vec_extend(&parser->function_of_token, (size_t)id + 1);
    parser->function_of_token.items[id] =
        intern_add(&parser->counted->functions, words, ARRAY_SIZE(words));
    return NULL;
}

static struct error *note_context(struct parser *parser, const json_t *note)
{
    const char *event = json_get_string(note, "event", NULL), *name;
    json_t *fields = json_object_get(note, "fields"), *value;
    if (!event)
        return error_new("a note on an event needs its name, as a string");
    if (json_object_size(fields) > MAX_FIELDS)
        return error_new("it has more than the limit of %d fields", MAX_FIELDS);
    TRY(choose_event(parser, event, !strcmp(json_get_string(note, "unit", ""), "ns"),
                     json_get_bool(note, "exhaustive")));
    u32_vec *context = &parser->context;
    context->count = COUNTED_FIELDS;
    context->items[COUNTED_COMM] = add_string(parser, json_get_string(note, "comm", NULL));
    context->items[COUNTED_PID] = (uint32_t)json_get_i32(note, "pid", -1);
    parser->counted->has_comms |= context->items[COUNTED_COMM] != NO_ID;
    parser->counted->has_pids |= context->items[COUNTED_PID] != NO_ID;
    json_object_foreach (fields, name, value) {
        if (!json_is_string(value) && !json_is_null(value))
            return error_new("the field '%s' is neither a string nor null", name);
        intern_string(&parser->counted->field_names, name);
        vec_push(context, add_string(parser, name));
        vec_push(context, add_string(parser, json_string_value(value)));
    }
    parser->context_id = NO_ID;
    return NULL;
}

/* Notes of other kinds are for later releases. */
static struct error *parse_note(struct parser *parser, struct text line)
{
    AUTO_JSON json_t *note = NULL;
    parser->text.size = 0;
    buf_add(&parser->text, line.at, line.size);
    TRY(json_parse_object(&parser->text, &note));
    const char *warning = json_get_string(note, "warning", NULL);
    if (warning && parser->recording->warnings.count < MAX_WARNINGS)
        warn(&parser->recording->warnings, "folded-note", "%s", warning);
    return json_object_get(note, "frame")   ? note_frame(parser, note)
           : json_object_get(note, "event") ? note_context(parser, note)
                                            : NULL;
}

static struct error *parse_line(struct parser *parser, struct text line)
{
    if (memchr(line.at, '\0', line.size))
        return error_new("it has a NUL byte, which text does not; copy the file again");
    line = tidy(line);
    if (take_prefix(&line, HEADER)) {
        if (!take_prefix(&line, "1") || line.size)
            return error_new("this version of the notes is unknown here; use a newer dotperf");
        if (parser->stack_lines && !parser->has_notes)
            return error_new("notes cannot follow plain stacks; give each file its own -i");
        parser->has_notes = true;
        return NULL;
    }
    if (parser->has_notes && take_prefix(&line, NOTE))
        return parse_note(parser, line);
    return is_comment(line)    ? NULL
           : parser->has_notes ? parse_noted_stack(parser, line)
                               : parse_plain_stack(parser, line);
}

static struct error *parse_lines(struct parser *parser, const struct blob *file)
{
    AUTO(buf_deinit) struct buf window = {0};
    bool follows_return = false;
    for (uint64_t offset = 0; offset < file->size_bytes;) {
        TRY(environment_progress(&parser->recording->environment, NULL, 0));
        uint64_t step = min_u64(MIB, file->size_bytes - offset);
        size_t first = 0, searched = window.size;
        TRY(blob_load_range(file, offset, step, &window));
        offset += step;
        /* The last line of a copy that was cut off may have lost digits. */
        if (offset == file->size_bytes && !parser->recording->is_cut_copy)
            buf_add_char(&window, '\n');
        for (;; first = searched) {
            size_t end = searched + line_length(window.data + searched, window.size - searched);
            if (end - first > MAX_LINE_BYTES)
                return error_new("line %" PRIu64 " is longer than the limit of %s",
                                 parser->line_number + 1, format_size(MAX_LINE_BYTES).text);
            if (end == window.size)
                break;
            parser->line_number += !(follows_return && end == first && window.data[end] == '\n');
            follows_return = window.data[end] == '\r';
            struct error *error =
                parse_line(parser, (struct text){window.data + first, end - first});
            if (error)
                return error_context(error, "line %" PRIu64, parser->line_number);
            searched = end + 1;
        }
        window.size -= first;
        memmove(window.data, window.data + first, window.size);
    }
    return NULL;
}

/* Weights are whole numbers, so fractions change the unit. The event's name keeps units apart. */
static struct error *settle_plain_counts(struct parser *parser)
{
    struct recording *recording = parser->recording;
    if (!parser->stack_lines)
        return error_new("it has comments, but no folded stacks");
    if (parser->has_fractions && parser->total.period >= MAX_TOTAL / MILLION)
        return error_new("counts with fractions may add up to at most %" PRIu64 "; round them",
                         MAX_TOTAL / MILLION);
    VEC_EACH (count, &parser->counted->counts) {
        uint64_t whole = count->period, millionths = count->samples;
        count->samples = whole + (millionths + MILLION - 1) / MILLION;
        count->period = parser->has_fractions ? whole * MILLION + millionths : whole;
    }
    if (parser->has_fractions) {
        free(recording->events.items[0].name);
        recording->events.items[0].name = must_strdup("millionths");
        warn(&recording->warnings, "folded-fractions",
             "some counts have fractions, so all weights are shown in millionths");
    }
    if (parser->lines_with_two_counts == parser->stack_lines)
        warn(&recording->warnings, "folded-two-counts",
             "every line ends in two numbers, and the first is taken as part of a name; if this is "
             "a comparison, give its two files to 'dotperf diff'");
    return NULL;
}

struct error *folded_open(struct recording *recording, const struct blob *file)
{
    if (file->size_bytes > MAX_FOLDED_BYTES)
        return error_new("folded stacks may take at most %s; split them, and give several -i",
                         format_size(MAX_FOLDED_BYTES).text);
    recording->counted = must_calloc(1, sizeof(*recording->counted));
    recording->format_name = "folded";
    recording->features.format_version = 1;
    recording->has_no_times = true;
    AUTO(parser_deinit)
    struct parser parser = {
        .recording = recording, .counted = recording->counted, .context_id = NO_ID};
    while (parser.context.count < COUNTED_FIELDS)
        vec_push(&parser.context, NO_ID);
    TRY(parse_lines(&parser, file));
    TRY(parser.has_notes ? ensure_event(&parser) : settle_plain_counts(&parser));
    recording_set_layouts(recording, false);
    return NULL;
}
