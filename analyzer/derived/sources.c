#include "analyzer/derived/sources.h"

#include "common/text.h"
#include "format/call_events.h"

/* A field that begins with ? may be absent. */
#define CALL_FIELDS                                                \
    {                                                              \
        "sp", "return_address", "step", "?goroutine", "?stack_top" \
    }

static const struct {
    const char *tracepoint, *fields[MAX_SOURCE_FIELDS];
} roles[ROLES] = {
    [ROLE_SWITCH] = {"sched:sched_switch", {"prev_state", "prev_comm", "next_pid", "next_comm"}},
    [ROLE_WAKING] = {"sched:sched_waking", {"pid"}},
    [ROLE_WAKEUP] = {"sched:sched_wakeup", {"pid"}},
    [ROLE_WAKEUP_NEW] = {"sched:sched_wakeup_new", {"pid"}},
    [ROLE_SEND] = {"net:netif_rx", {NULL}},
    [ROLE_RENAME] = {"task:task_rename", {"newcomm", "?pid"}},
    [ROLE_SYSCALL_ENTRY] = {"raw_syscalls:sys_enter", {"id", "args"}},
    [ROLE_SYSCALL_EXIT] = {"raw_syscalls:sys_exit", {"id", "ret"}},
    [ROLE_LOCK_BEGIN] = {"lock:contention_begin", {"lock_addr", "flags"}},
    [ROLE_LOCK_END] = {"lock:contention_end", {"lock_addr"}},
    [ROLE_IO_ISSUE] = {"block:block_rq_issue", {"dev", "sector", "nr_sector", "rwbs"}},
    [ROLE_IO_REQUEUE] = {"block:block_rq_requeue", {"dev", "sector", "nr_sector", "rwbs"}},
    [ROLE_IO_COMPLETE] = {"block:block_rq_complete",
                          {"dev", "sector", "nr_sector", "rwbs", "?error"}},
    [ROLE_CALL_ENTRY] = {NULL, CALL_FIELDS},
    [ROLE_CALL_EXIT] = {NULL, CALL_FIELDS},
};

static bool measures_cpu_time(const struct event *event)
{
    return (event_counts_time(event) && !event_is_interval(event)) ||
           (event->attr.type == PERF_TYPE_HARDWARE &&
            (uint32_t)event->attr.config == PERF_COUNT_HW_CPU_CYCLES);
}

static enum role role_of(const struct recording *recording, const struct event *event)
{
    if (event->attr.type != PERF_TYPE_TRACEPOINT)
        return event_is_source_of(event, SOURCE_SCHED) ? ROLE_SWITCH_STACK
               : measures_cpu_time(event)              ? ROLE_CPU_SAMPLE
                                                       : ROLE_NONE;
    if (event->source_of && text_starts_with(event->source_of, CALL_PREFIX))
        return text_ends_with(event->name, CALL_EXIT_SUFFIX) ? ROLE_CALL_EXIT : ROLE_CALL_ENTRY;
    if (!attr_has_payload(&event->attr) ||
        (!event->source_of && (event->filter || !event_is_exhaustive(event))))
        return ROLE_NONE;
    AUTO_FREE char *name = tracing_name_of(&recording->tracing, event->attr.config);
    for (enum role role = 0; name && role < ROLES; role++)
        if (roles[role].tracepoint && !strcmp(name, roles[role].tracepoint))
            return role;
    return ROLE_NONE;
}

static bool find_fields(struct source *source, const struct field_formats *formats, uint32_t format)
{
    source->least_bytes = PAYLOAD_HEADER_BYTES;
    for (size_t i = 0; i < MAX_SOURCE_FIELDS && roles[source->role].fields[i]; i++) {
        const char *name = roles[source->role].fields[i];
        bool is_optional = *name == '?';
        const struct field *field = fields_find(formats, format, name + is_optional);
        struct fixed_field *fixed = &source->fields[i];
        *fixed = field ? field_as_fixed(field) : (struct fixed_field){0};
        if (!fixed->size_bytes && !is_optional)
            return false;
        source->least_bytes = max_u64(source->least_bytes, fixed->offset + fixed->size_bytes);
    }
    return true;
}

/* A tracepoint may have been recorded twice, and cycles once for each kind of core. */
static bool may_share_role(const struct recording *recording, enum role role,
                           const struct event *event, uint32_t first)
{
    return role == ROLE_CALL_ENTRY || role == ROLE_CALL_EXIT ||
           (role == ROLE_CPU_SAMPLE && event->attr.type == PERF_TYPE_HARDWARE &&
            event->attr.config >> 32 && recording->events.items[first].attr.config >> 32);
}

static void assign(struct sources *sources, const struct recording *recording,
                   const struct field_formats *formats, uint32_t index)
{
    const struct event *event = &recording->events.items[index];
    struct source source = {.role = role_of(recording, event), .derived = NO_ID};
    uint32_t format = map64_get(&formats->number_of_id, event->attr.config),
             *first = &sources->event_of[source.role];
    const uint64_t needed = PERF_SAMPLE_TID | PERF_SAMPLE_TIME;
    if (!source.role || (event->attr.sample_type & needed) != needed ||
        (*first != NO_ID && !may_share_role(recording, source.role, event, *first)) ||
        (source.role < ROLE_SWITCH_STACK &&
         (format == NO_ID || !find_fields(&source, formats, format))))
        return;
    sources->of_event.items[index] = source;
    *first = *first == NO_ID ? index : *first;
}

void sources_find(struct sources *sources, const struct recording *recording)
{
    AUTO(field_formats_deinit) struct field_formats formats;
    field_formats_init(&formats, &recording->tracing);
    memset(sources->event_of, 0xff, sizeof(sources->event_of));
    vec_extend(&sources->of_event, recording->events.count);
    for (int is_for_intervals = 1; is_for_intervals >= 0; is_for_intervals--)
        for (uint32_t event = 0; event < recording->events.count; event++)
            if (!!recording->events.items[event].source_of == is_for_intervals)
                assign(sources, recording, &formats, event);
    if (sources_have(sources, ROLE_WAKING) && sources_have(sources, ROLE_WAKEUP)) {
        sources->of_event.items[sources->event_of[ROLE_WAKEUP]].role = ROLE_NONE;
        sources->event_of[ROLE_WAKEUP] = NO_ID;
    }
}

void sources_deinit(struct sources *sources)
{
    vec_deinit(&sources->of_event);
}
