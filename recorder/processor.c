#include "recorder/processor.h"

#include "common/suggest.h"
#include "common/text.h"

static const struct {
    const char *name;
    uint64_t bit;
} filters[] = {
    {"any", PERF_SAMPLE_BRANCH_ANY},
    {"any_call", PERF_SAMPLE_BRANCH_ANY_CALL},
    {"any_ret", PERF_SAMPLE_BRANCH_ANY_RETURN},
    {"call", PERF_SAMPLE_BRANCH_CALL},
    {"ind_call", PERF_SAMPLE_BRANCH_IND_CALL},
    {"ind_jmp", PERF_SAMPLE_BRANCH_IND_JUMP},
    {"cond", PERF_SAMPLE_BRANCH_COND},
    {"stack", PERF_SAMPLE_BRANCH_CALL_STACK},
    {"abort_tx", PERF_SAMPLE_BRANCH_ABORT_TX},
    {"in_tx", PERF_SAMPLE_BRANCH_IN_TX},
    {"no_tx", PERF_SAMPLE_BRANCH_NO_TX},
    {"u", PERF_SAMPLE_BRANCH_USER},
    {"k", PERF_SAMPLE_BRANCH_KERNEL},
    {"hv", PERF_SAMPLE_BRANCH_HV},
    {"no_flags", PERF_SAMPLE_BRANCH_NO_FLAGS},
    {"no_cycles", PERF_SAMPLE_BRANCH_NO_CYCLES},
    {"save_type", PERF_SAMPLE_BRANCH_TYPE_SAVE},
};

static struct error *add_filter(uint64_t *bits, const char *name)
{
    AUTO(string_vec_deinit) string_vec known = {0};
    for (size_t i = 0; i < ARRAY_SIZE(filters); i++) {
        if (!strcasecmp(name, filters[i].name)) {
            *bits |= filters[i].bit;
            return NULL;
        }
        vec_push(&known, must_strdup(filters[i].name));
    }
    return error_suggest(error_usage("unknown kind of branch '%s'", name), name, &known,
                         "use any, any_call, any_ret, call, ind_call, ind_jmp or cond, and u or k");
}

static struct error *parse_filters(void *field, const char *value)
{
    const uint64_t not_kinds = PERF_SAMPLE_BRANCH_PLM_ALL | PERF_SAMPLE_BRANCH_NO_FLAGS |
                               PERF_SAMPLE_BRANCH_NO_CYCLES | PERF_SAMPLE_BRANCH_TYPE_SAVE;
    AUTO(string_vec_deinit) string_vec names = {0};
    uint64_t bits = 0;
    text_split(value ? value : "", ",", &names);
    VEC_EACH (name, &names)
        TRY(add_filter(&bits, *name));
    *(uint64_t *)field |= bits & ~not_kinds ? bits : bits | PERF_SAMPLE_BRANCH_ANY;
    return NULL;
}

#define FIELD(name) offsetof(struct record_options, name)

const struct option_spec processor_option_specs[] = {
    {"branch-any", 'b', OPTION_CALL, NULL, "record the last branches before each sample",
     FIELD(branch_filter), parse_filters},
    {"branch-filter", 'j', OPTION_CALL, "KINDS",
     "only these: any_call, any_ret, call, ind_call, ind_jmp\nor cond, and u or k",
     FIELD(branch_filter), parse_filters},
    {"weight", 'W', OPTION_FLAG, NULL, "record each sample's latency, if its event has one",
     FIELD(weights), NULL},
    {"phys-data", 0, OPTION_FLAG, NULL, "record physical data addresses", FIELD(physical_addresses),
     NULL},
    {0},
};

struct error *processor_check(const struct record_options *options)
{
    bool has_hardware = false, reads_group = false, is_lbr = options->call_graph == CALL_GRAPH_LBR;
    VEC_EACH (event, &options->events) {
        has_hardware |= event_is_hardware(event);
        reads_group |= event->reads_group;
        if (event->reads_group && !options->events.items[event->leader].reads_group)
            return error_usage("'%s' does not lead its group; put :S after the closing brace",
                               event->name);
    }
    if (is_lbr && options->branch_filter)
        return error_usage("--call-graph lbr takes the registers that -b and -j need; use -g");
    if ((is_lbr || options->branch_filter) && !has_hardware)
        return error_usage("only a hardware event has branches; use -e cycles, or leave out %s",
                           is_lbr ? "--call-graph lbr" : "-b and -j");
    if (reads_group && !options->allows_group_reads)
        return error_usage(":S works only in 'dotperf record'; leave it out");
    if (reads_group && record_options_unwind(options))
        return error_usage(
            "--call-graph unwind does not keep the counts of :S; use --call-graph dwarf");
    if (reads_group && options->overwrite)
        return error_usage(
            ":S needs each sample's predecessor, which --overwrite drops; give one of them");
    return NULL;
}

static void configure_branches(struct perf_event_attr *attr, const struct record_options *options)
{
    attr->branch_sample_type = options->branch_filter;
    if (options->call_graph == CALL_GRAPH_LBR) {
        attr->branch_sample_type = PERF_SAMPLE_BRANCH_USER | PERF_SAMPLE_BRANCH_CALL_STACK |
                                   PERF_SAMPLE_BRANCH_NO_FLAGS | PERF_SAMPLE_BRANCH_NO_CYCLES;
        attr->exclude_callchain_user = 1;
    }
    if (attr->branch_sample_type)
        attr->sample_type |= PERF_SAMPLE_BRANCH_STACK;
}

void processor_configure(struct event *event, const struct record_options *options)
{
    struct perf_event_attr *attr = &event->attr;
    const struct event *leader = &options->events.items[event->leader];
    if (options->weights)
        attr->sample_type |= PERF_SAMPLE_WEIGHT;
    if (options->physical_addresses)
        attr->sample_type |= PERF_SAMPLE_PHYS_ADDR;
    if (event_is_hardware(event)) {
        configure_branches(attr, options);
        if (options->data_addresses)
            attr->sample_type |= PERF_SAMPLE_DATA_SRC;
    }
    if (leader->reads_group && event == leader) {
        attr->sample_type |= PERF_SAMPLE_READ;
        attr->read_format |= PERF_FORMAT_GROUP | PERF_FORMAT_ID;
    } else if (leader->reads_group) {
        attr->sample_period = attr->freq = 0;
        attr->sample_type &= ~(uint64_t)PERF_SAMPLE_RAW;
    }
}

void processor_allow_clock(struct event_list *events)
{
    VEC_EACH (event, events)
        event->may_be_clock = !event->is_default && event->attr.type == PERF_TYPE_HARDWARE &&
                              event->attr.config == PERF_COUNT_HW_CPU_CYCLES;
}
