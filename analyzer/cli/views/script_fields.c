/* Which fields `script` prints. The usual ones depend on the event, as they do in perf. */
#include "analyzer/cli/views/script.h"

#include "common/suggest.h"
#include "common/text.h"

/* In the order of enum script_field. */
static const char *const field_names[] = {"comm",       "pid",      "tid",    "cpu",      "time",
                                          "period",     "event",    "trace",  "addr",     "ip",
                                          "sym",        "symoff",   "dso",    "srcline",  "brstack",
                                          "brstacksym", "data_src", "weight", "phys_addr"};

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
    return error_suggest(error_usage("unknown field '%s'", name), name, &known,
                         "see 'dotperf script --help'");
}

struct error *script_parse_fields(void *argument, const char *text)
{
    struct field_choice *choice = argument;
    AUTO(string_vec_deinit) string_vec names = {0};
    text_split(text, ",", &names);
    VEC_EACH (name, &names) {
        bool has_sign = **name == '+' || **name == '-';
        choice->replaces |= !has_sign;
        TRY(parse_field(*name + has_sign, **name == '-' ? &choice->removed : &choice->added));
    }
    return names.count ? NULL : error_usage("the list of fields is empty");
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
    const struct field_choice *choice = &options->fields;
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
