/* Which fields `script` prints. The usual ones depend on the event, as they do in perf. */
#include "analyzer/cli/views/script.h"

#include "common/cli/perf_omissions.h"
#include "common/suggest.h"
#include "common/text.h"

#include <time.h>

/* In the order of enum script_field. */
static const char *const field_names[] = {
    "comm",     "pid",    "tid",       "cpu",    "time", "period",  "event",   "trace",
    "addr",     "ip",     "sym",       "symoff", "dso",  "srcline", "brstack", "brstacksym",
    "data_src", "weight", "phys_addr", "tod",    "misc", "insn",    "insnlen"};

enum { FIELDS_OF_CODE = FIELD_IP | FIELD_SYM | FIELD_SYMOFF | FIELD_DSO };

static struct error *parse_field(const char *name, uint32_t *fields)
{
    AUTO(string_vec_deinit) string_vec known = {0};
    for (size_t i = 0; i < ARRAY_SIZE(field_names); i++) {
        if (!strcmp(name, field_names[i])) {
            *fields |= 1U << i;
            return NULL;
        }
        vec_push(&known, must_strdup(field_names[i]));
    }
    const char *advice = perf_omission_advice("dotperf script -F", name);
    if (advice)
        return error_usage("perf's field '%s' is left out; %s", name, advice);
    return error_suggest(error_usage("unknown field '%s'", name), name, &known,
                         "see 'dotperf script --help'");
}

static struct error *parse_list(struct field_choice *choice, const char *text)
{
    AUTO(string_vec_deinit) string_vec names = {0};
    text_split(text, ",", &names);
    VEC_EACH (name, &names) {
        bool has_sign = **name == '+' || **name == '-';
        choice->replaces |= !has_sign;
        TRY(parse_field(*name + has_sign, **name == '-' ? &choice->removed : &choice->added));
    }
    choice->hides_events = !names.count;
    return NULL;
}

struct error *script_parse_fields(void *argument, const char *text)
{
    static const char *const prefixes[EVENT_CLASSES] = {"hw:", "sw:", "trace:", "raw:", "break:"};
    struct field_choice *choices = argument;
    for (size_t i = 0; i < EVENT_CLASSES; i++) {
        if (!text_starts_with(text, prefixes[i]))
            continue;
        const char *list = text + strlen(prefixes[i]);
        if (*list != '+' && *list != '-')
            choices[i] = (struct field_choice){0};
        return parse_list(&choices[i], list);
    }
    if (strchr(text, ':'))
        return error_usage("'%.*s' is not a type of event here; use hw, sw, trace, raw or break",
                           (int)strcspn(text, ":"), text);
    for (size_t i = 0; i < EVENT_CLASSES; i++)
        TRY(parse_list(&choices[i], text));
    return choices->hides_events ? error_usage("the list of fields is empty") : NULL;
}

const struct field_choice *script_choice_for(const struct script_options *options,
                                             const struct event *event)
{
    static const enum event_class classes[] = {
        [PERF_TYPE_HARDWARE] = CLASS_HARDWARE, [PERF_TYPE_SOFTWARE] = CLASS_SOFTWARE,
        [PERF_TYPE_TRACEPOINT] = CLASS_TRACE,  [PERF_TYPE_HW_CACHE] = CLASS_HARDWARE,
        [PERF_TYPE_RAW] = CLASS_RAW,           [PERF_TYPE_BREAKPOINT] = CLASS_BREAKPOINT};
    uint32_t type = event->attr.type;
    return &options->fields[type < ARRAY_SIZE(classes) ? classes[type]
                            : event_has_fields(event)  ? CLASS_TRACE
                                                       : CLASS_RAW];
}

struct error *script_check_fields(const struct script_options *options,
                                  const struct recording *recording)
{
    for (uint32_t event = 0; event < recording->events.count; event++)
        if ((script_fields_of(options, recording, event) & FIELD_TIME_OF_DAY) &&
            (!recording->features.wall_ns || recording->has_no_times))
            return error_new("the recording's clock cannot be turned into the time of day, for "
                             "tod; give 'perf record' -k mono");
    return NULL;
}

void script_add_mode(struct record record, struct buf *out)
{
    static const char modes[PERF_RECORD_MISC_CPUMODE_MASK + 1] = {
        [PERF_RECORD_MISC_KERNEL] = 'K',
        [PERF_RECORD_MISC_USER] = 'U',
        [PERF_RECORD_MISC_HYPERVISOR] = 'H',
        [PERF_RECORD_MISC_GUEST_KERNEL] = 'G',
        [PERF_RECORD_MISC_GUEST_USER] = 'g'};
    char mode = modes[record.misc & PERF_RECORD_MISC_CPUMODE_MASK];
    buf_printf(out, "%-6c", mode ? mode : ' ');
}

void script_add_time_of_day(const struct features *features, uint64_t time_ns, bool in_nanoseconds,
                            struct buf *out)
{
    uint64_t wall_ns = features->wall_ns + time_ns - features->clock_ns;
    time_t seconds = (time_t)(wall_ns / NS_PER_SECOND);
    struct tm parts = {0};
    char minute[32];
    localtime_r(&seconds, &parts);
    buf_add(out, minute, strftime(minute, sizeof(minute), "%F %H:%M:", &parts));
    buf_fill(out, '0', parts.tm_sec < 10);
    buf_add_seconds(out, (uint64_t)parts.tm_sec * NS_PER_SECOND + wall_ns % NS_PER_SECOND, 1,
                    in_nanoseconds);
    buf_add_char(out, ' ');
}

static uint32_t usual_fields(const struct script_options *options,
                             const struct recording *recording, const struct perf_event_attr *attr)
{
    uint32_t fields = FIELD_COMM | FIELD_TID | FIELD_TIME | FIELD_EVENT;
    bool is_tracepoint = attr->type == PERF_TYPE_TRACEPOINT;
    const char *target = recording->features.target;
    if (recording->has_no_times)
        fields &= ~(uint32_t)FIELD_TIME;
    if (recording->traits.lacks_cpu_streams ? attr->sample_type & PERF_SAMPLE_CPU
                                            : is_tracepoint || (target && !strcmp(target, "cpus")))
        fields |= FIELD_CPU;
    fields |= is_tracepoint ? FIELD_TRACE : FIELD_PERIOD;
    fields |= attr->config1 == INTERVAL_MARK ? FIELD_PERIOD : 0;
    if (!is_tracepoint || ((attr->sample_type & PERF_SAMPLE_CALLCHAIN) && !options->hide_stacks))
        fields |= FIELDS_OF_CODE;
    if ((attr->type == PERF_TYPE_RAW || attr->type == PERF_TYPE_BREAKPOINT) &&
        (attr->sample_type & PERF_SAMPLE_ADDR))
        fields |= FIELD_ADDR;
    return fields;
}

uint32_t script_fields_of(const struct script_options *options, const struct recording *recording,
                          uint32_t event)
{
    const struct field_choice *choice = script_choice_for(options, &recording->events.items[event]);
    uint32_t usual = choice->replaces
                         ? 0
                         : usual_fields(options, recording, &recording->events.items[event].attr);
    return (usual | choice->added) & ~choice->removed;
}

uint32_t script_details(const struct script_options *options, const struct session *session)
{
    const struct recording *recording = &session->recording;
    uint32_t details = DETAIL_SLICES;
    for (uint32_t event = 0; event < recording->events.count; event++) {
        uint32_t fields = script_fields_of(options, recording, event);
        if ((fields & FIELDS_OF_CODE) && !options->hide_stacks)
            details |= DETAIL_CALLER_FRAMES;
        if (fields & FIELD_SRCLINE)
            details |= DETAIL_LINES;
        if (fields & FIELD_NAMED_BRANCHES)
            details |= DETAIL_BRANCH_FRAMES;
        if (fields & FIELD_ADDR)
            details |= DETAIL_DATA;
    }
    if (options->hide_stacks || !session_has_stacks(session))
        details |= DETAIL_NO_INLINED;
    if (options->show_tasks || options->show_maps || options->show_losses)
        details |= DETAIL_SIDEBAND_SLICES;
    return details;
}
