#include "analyzer/cli/commands/memory_events.h"

#include "common/text.h"
#include "recorder/events/pmu.h"

#include <inttypes.h>

enum { DEFAULT_LEAST_LATENCY = 30 };

static struct error *parse_type(void *field, const char *value)
{
    struct memory_request *request = field;
    AUTO(string_vec_deinit) string_vec types = {0};
    text_split(value, ",", &types);
    VEC_EACH (type, &types) {
        if (strcmp(*type, "load") != 0 && strcmp(*type, "store") != 0)
            return error_usage("'%s' is not load or store; for a thread, write --tid", *type);
        *(**type == 'l' ? &request->loads : &request->stores) = true;
    }
    return NULL;
}

static const struct option_spec specs[] = {
    {"type", 't', OPTION_CALL, "load|store", "sample only these (default: both)", 0, parse_type},
    {"ldlat", 0, OPTION_NUMBER, "CYCLES", "only loads that take this long (default: 30)",
     offsetof(struct memory_request, least_latency), NULL},
    {0},
};

struct record_variant memory_variant(struct memory_request *request)
{
    return (struct record_variant){
        .command = "dotperf mem record",
        .description = "Samples loads and stores, with their addresses, latencies and sources.\n"
                       "It needs an Intel or AMD processor whose counters are visible.",
        .examples = "  dotperf mem record -- ./server\n"
                    "  dotperf mem record -t load --ldlat 100 -a --duration 10\n",
        .group = {"Memory", specs, request}};
}

/* Each event is followed by a comma. */
static void spell_for_core(const struct memory_request *request, const char *root, const char *pmu,
                           struct buf *text)
{
    if ((request->loads || !request->stores) && pmu_has_alias(root, pmu, "mem-loads")) {
        bool needs_leader = pmu_has_alias(root, pmu, "mem-loads-aux");
        if (needs_leader)
            buf_printf(text, "{%s/mem-loads-aux/,", pmu);
        buf_printf(text, "%s/mem-loads,ldlat=%" PRIu64 "/%s,", pmu,
                   request->least_latency ? request->least_latency : DEFAULT_LEAST_LATENCY,
                   needs_leader ? "}:P" : "P");
    }
    if ((request->stores || !request->loads) && pmu_has_alias(root, pmu, "mem-stores"))
        buf_printf(text, "%s/mem-stores/P,", pmu);
}

struct error *memory_add_events(const struct memory_request *request, struct event_list *events,
                                struct applied_options *applied)
{
    bool is_choosy = request->loads != request->stores || request->least_latency;
    if (events->count)
        return request->loads || is_choosy
                   ? error_usage("-e chooses the events itself; leave out -t and --ldlat")
                   : NULL;
    if (request->least_latency && request->stores && !request->loads)
        return error_usage("--ldlat is for loads; leave out -t store");
    AUTO(string_vec_deinit) string_vec cores = {0};
    AUTO(buf_deinit) struct buf text = {0};
    pmu_match(events->pmu_root, "cpu", &cores);
    VEC_EACH (core, &cores)
        spell_for_core(request, events->pmu_root, *core, &text);
    if (!text.size && pmu_exists(events->pmu_root, "ibs_op")) {
        if (is_choosy)
            return error_usage(
                "this processor samples operations of all kinds; leave out -t and --ldlat");
        buf_add_string(&text, "ibs_op//,");
    }
    if (!text.size)
        return error_as(ERROR_UNSUPPORTED,
                        error_new("this machine cannot sample loads and stores, as it has neither "
                                  "Intel's mem-loads nor AMD's ibs_op; 'dotperf record -d -e "
                                  "page-faults' shows where memory is first touched"));
    text.size--;
    size_t kept = 0;
    VEC_EACH (option, applied) {
        if (option->table == specs)
            free(option->argument);
        else
            applied->items[kept++] = *option;
    }
    applied->count = kept;
    vec_push(applied, (struct applied_option){event_option_specs,
                                              must_asprintf("--event=%s", buf_string(&text))});
    return event_list_parse(events, buf_string(&text));
}
