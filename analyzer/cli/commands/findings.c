#include "analyzer/cli/commands/findings.h"

#include "analyzer/input/core_kinds.h"
#include "analyzer/profile/latency.h"

#define FUNCTION_KEYS "symbol,dso"
#define WAIT_KEYS "state,comm,syscall,caller,waker"
enum { WAIT_STATE, WAIT_COMM, WAIT_SYSCALL, WAIT_CALLER, WAIT_WAKER };

static struct error *open_recording(struct findings *findings,
                                    const struct record_options *recorded, bool follows_path)
{
    struct reading *reading = &findings->reading;
    string_vec *events = &reading->options.filter.events;
    vec_push(&reading->inputs, recorded->output);
    VEC_EACH (event, &recorded->events) {
        if (event->source_of || event_is_off_cpu(event))
            continue;
        char *shared = twins_name(event->name); /* a full name would keep kinds of core apart */
        vec_push(events, shared ? shared : must_strdup(event->name));
    }
    if (follows_path)
        vec_push(events, must_strdup(CRITICAL_PATH_EVENT));
    if (recorded->sched || recorded->off_cpu)
        reading->derive = elapsed_request(&findings->elapsed, follows_path);
    return reading_open(reading);
}

static const char *known(const char *text)
{
    return *text && strcmp(text, "-") != 0 ? text : NULL;
}

static const char *cell_of(const struct latency *latency, const struct latency_table *table,
                           const struct latency_row *row, size_t nth)
{
    return known(sort_key_text(latency->profile, &table->order->keys[nth],
                               latency_row_value(table, row, nth)));
}

static void add_waits_on_path(struct findings *findings, const struct latency *latency)
{
    const struct latency_table *table = vec_last(&latency->tables);
    VEC_EACH (row, &table->rows) {
        const char *state = cell_of(latency, table, row, WAIT_STATE);
        if (state && (!strcmp(state, thread_state_name(STATE_BLOCKED)) ||
                      !strcmp(state, thread_state_name(STATE_BEGUN_EARLIER))))
            vec_push(&findings->waits, (struct top_wait){row->spread.total_ns, row->spread.count,
                                                         cell_of(latency, table, row, WAIT_COMM),
                                                         cell_of(latency, table, row, WAIT_SYSCALL),
                                                         cell_of(latency, table, row, WAIT_CALLER),
                                                         cell_of(latency, table, row, WAIT_WAKER)});
    }
}

static struct error *find_waits_on_path(struct findings *findings)
{
    struct reading *reading = &findings->reading;
    struct latency_options options = {0};
    TRY(sort_order_parse(&options.order, WAIT_KEYS));
    AUTO(latency_deinit) struct latency latency;
    TRY(latency_prepare(&latency, &reading->session, &options));
    TRY(profile_build_keyed(&findings->path, &reading->session, latency.details, &latency.keying));
    latency_build(&latency, &findings->path);
    add_waits_on_path(findings, &latency);
    return NULL;
}

static void add_blamed_waits(struct findings *findings)
{
    const struct intern *names = &findings->reading.session.machine.names;
    VEC_EACH (wait, &findings->elapsed.waits)
        vec_push(&findings->waits,
                 (struct top_wait){
                     wait->total_ns, wait->count,
                     wait->comm == NO_ID ? NULL : intern_text(names, wait->comm),
                     .syscall = known(intern_text(&findings->elapsed.syscalls, wait->syscall))});
}

static uint64_t key_of(const struct rows *rows, const struct row *row)
{
    return (uint64_t)row_value(rows, row, 0) << 32 | row_value(rows, row, 1);
}

/* Those of the first event that has samples and is no interval. */
static void add_functions(struct findings *findings, const struct row_options *options)
{
    const struct profile *profile = &findings->reading.profile;
    AUTO(rows_deinit) struct rows rows = {0};
    AUTO(map64_deinit) struct map64 numbers = {0};
    rows_build(&rows, profile, options);
    VEC_EACH (each, &rows.shown) {
        const struct row *row = *each;
        const struct event *event = &profile->events.items[row->event];
        uint32_t number = map64_get(&numbers, key_of(&rows, row));
        if (number != NO_ID && !strcmp(event->name, CRITICAL_PATH_EVENT))
            findings->functions.items[number].path_ns = row->self.period;
        if (event_is_interval(event) || (findings->event && findings->event != event))
            continue;
        findings->event = event;
        map64_number(&numbers, key_of(&rows, row));
        weight_add(&findings->total, row->self);
        vec_push(&findings->functions,
                 (struct top_function){
                     row->self,
                     sort_key_text(profile, &options->order.keys[0], row_value(&rows, row, 0)),
                     &profile->objects.items[row_value(&rows, row, 1)], 0});
    }
}

struct error *findings_read(struct findings *findings, const struct record_options *recorded)
{
    /* Only the analyzer can tell whether the target has an end for the path to start from. */
    if (!recorded->sched || failed(open_recording(findings, recorded, true))) {
        findings_deinit(findings);
        TRY(open_recording(findings, recorded, false));
    }
    struct reading *reading = &findings->reading;
    struct row_options options = {.zoom.hides_idle = true};
    TRY(sort_order_parse(&options.order, FUNCTION_KEYS));
    uint32_t details =
        DETAIL_CALLERS | DETAIL_NO_INLINED | DETAIL_PID | sort_order_details(&options.order);
    reading->merges_twins = true;
    TRY(reading_run(reading, details));
    if (findings->elapsed.follows_path)
        TRY(find_waits_on_path(findings));
    elapsed_finish(&findings->elapsed, &reading->session.machine);
    add_blamed_waits(findings);
    add_functions(findings, &options);
    return NULL;
}

void findings_deinit(struct findings *findings)
{
    profile_deinit(&findings->path);
    reading_deinit(&findings->reading);
    elapsed_deinit(&findings->elapsed);
    vec_deinit(&findings->functions);
    vec_deinit(&findings->waits);
    *findings = (struct findings){0};
}
