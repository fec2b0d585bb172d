/* Event lists: the counters of `stat`, or the capture of `record` with a reader and no files. */
#include "analyzer/library/facade.h"
#include "analyzer/library/record.h"
#include "analyzer/probes/finder.h"
#include "common/file.h"
#include "recorder/counting/counters.h"
#include "recorder/events/tracefs.h"
#include "recorder/ring_reader.h"

#include <inttypes.h>
#include <unistd.h>

struct dotperf_events {
    struct host host;
    struct record_options options;
    bool wants_tasks, wants_maps;

    struct counters counters; /* if they only count */

    struct plan plan;
    struct capture capture;
    struct ring_reader reader;
    struct field_formats formats;
    struct record_holder holder;

    VEC(dotperf_count) counts;
    VEC(const dotperf_count *) count_pointers;
};

static bool has_rings(const dotperf_events *events)
{
    return events->reader.capture;
}

/* Appends the options of `record` that have one of these names. */
static struct option_spec *pick(struct option_spec *out, const struct option_spec *specs,
                                const char *const *names)
{
    for (; specs->name || specs->letter; specs++)
        for (const char *const *name = names; specs->name && *name; name++)
            if (strcmp(specs->name, *name) == 0)
                *out++ = *specs;
    return out;
}

static struct error *apply_options(dotperf_events *events)
{
    static const struct option_spec own_specs[] = {
        {.name = "tasks", .kind = OPTION_FLAG, .offset = offsetof(dotperf_events, wants_tasks)},
        {.name = "maps", .kind = OPTION_FLAG, .offset = offsetof(dotperf_events, wants_maps)},
        {0},
    };
    static const char *const names[] = {"pid",   "tid",  "cpu",        "all-cpus", "no-inherit",
                                        "count", "freq", "mmap-pages", "filter",   NULL};
    struct record_options *options = &events->options;
    struct option_group groups[] = {
        {NULL, target_option_specs, &options->target},
        {NULL, time_option_specs, options},
        {NULL, rate_option_specs, options},
        {NULL, ring_option_specs, options},
        {NULL, event_option_specs, &options->events},
        {NULL, own_specs, events},
    };
    struct option_spec picked[ARRAY_SIZE(names) + ARRAY_SIZE(groups)] = {0}, *next = picked;
    for (struct option_group *group = groups; group->specs != own_specs; group++) {
        const struct option_spec *all = group->specs;
        group->specs = next;
        next = pick(next, all, names) + 1;
    }
    return options_apply(groups, ARRAY_SIZE(groups), host_options(&events->host));
}

static bool is_sampled(const struct record_options *options, const struct event *event)
{
    return options->period || options->frequency || event->has_rate || event->filter;
}

static struct error *refuse_unsupported(const struct event *event)
{
    return error_as(
        ERROR_UNSUPPORTED,
        error_new("this machine cannot count '%s'; 'dotperf list' shows what it can", event->name));
}

static struct error *open_counters(dotperf_events *events)
{
    struct record_options *options = &events->options;
    const struct target *target = &options->target;
    events->counters = (struct counters){.events = &options->events,
                                         .target = target,
                                         .environment = options->environment,
                                         .inherits = !options->no_inherit &&
                                                     (target->pids.count || !target->tids.count)};
    TRY(counters_open(&events->counters, 0, false));
    event_list_tell_skipped(&options->events, options->environment);
    if (!events->counters.opened.count && target->kind == TARGET_TASKS && !target_is_alive(target))
        return error_as(ERROR_NOT_FOUND, error_new("the tasks to count have already ended"));
    /* `stat` shows such an event as not supported. Here it would look like a count of 0. */
    VEC_EACH (event, &options->events)
        if (!event->has_opened)
            return refuse_unsupported(event);
    return NULL;
}

static struct error *load_formats(dotperf_events *events)
{
    AUTO(tracing_deinit)
    struct tracing tracing = {.is_big_endian = HOST_IS_BIG_ENDIAN, .long_bytes = sizeof(long)};
    AUTO_FREE char *root = NULL;
    VEC_EACH (event, &events->options.events) {
        if (!event->tracepoint)
            continue;
        if (!root)
            TRY(tracefs_find(&root));
        AUTO_FREE char *path = must_asprintf("%s/events/%s/format", root, event->tracepoint);
        vec_extend(&tracing.formats, tracing.formats.count + 1);
        TRY(file_read(path, MIB, &vec_last(&tracing.formats)->text));
    }
    field_formats_init(&events->formats, &tracing);
    return NULL;
}

/* What differs from a recording's events. */
static void adjust_attributes(dotperf_events *events)
{
    const uint64_t times = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
    VEC_EACH (event, &events->options.events) {
        event->attr.read_format |= times;
        event->attr.sample_type |= PERF_SAMPLE_ADDR;
        if (!is_sampled(&events->options, event) && event->attr.type != PERF_TYPE_TRACEPOINT &&
            event->attr.type != PERF_TYPE_BREAKPOINT && !events->options.ring_bytes)
            event->attr.sample_period = event->attr.freq = 0;
    }
    struct perf_event_attr *sideband = &events->capture.sideband.attr;
    sideband->read_format |= times;
    sideband->task = sideband->comm = sideband->comm_exec = events->wants_tasks;
    sideband->mmap = sideband->mmap2 = events->wants_maps;
    sideband->ksymbol = sideband->build_id = 0;
    sideband->inherit &= !events->options.no_inherit;
}

static struct error *open_rings(dotperf_events *events)
{
    struct record_options *options = &events->options;
    TRY(plan_make(&events->plan, options));
    if (events->plan.is_filtered)
        return error_new("these threads need more than the %" PRIu64
                         " open files that are allowed; "
                         "raise the limit (ulimit -n), or watch fewer threads",
                         events->plan.descriptor_limit);
    events->plan.descriptors = 0; /* so that it starts no threads, which would be watched too */
    TRY(capture_init(&events->capture, options, &events->plan));
    TRY(ring_reader_prepare(&events->capture));
    adjust_attributes(events);
    TRY(capture_open_events(&events->capture, 0));
    if (events->capture.unattached_threads)
        environment_log(options->environment, "threads-missed",
                        "up to %" PRIu64 " threads that started meanwhile may not be watched",
                        events->capture.unattached_threads);
    TRY(load_formats(events));
    return ring_reader_init(&events->reader, &events->capture);
}

static struct error *open_events(dotperf_events *events, const char *names)
{
    struct record_options *options = &events->options;
    struct target *target = &options->target;
    *options = record_options_initial(&events->host.environment);
    if (!names || !*names)
        return error_usage("no event is named; 'dotperf list' shows them");
    TRY(event_list_parse(&options->events, names));
    TRY(probes_refuse_calls(&options->events));
    TRY(apply_options(events));
    if (!target->pids.count && !target->tids.count && !target->cpus.count && !target->all_cpus)
        idset_add(&target->pids, getpid());
    TRY(record_options_settle(options, probe_find));
    bool needs_rings = events->wants_tasks || events->wants_maps || options->ring_bytes;
    VEC_EACH (event, &options->events)
        needs_rings |= is_sampled(options, event);
    return needs_rings ? open_rings(events) : open_counters(events);
}

dotperf_error *dotperf_events_open(const dotperf_context *context, const char *names,
                                   const char *const *options, dotperf_events **events)
{
    *events = must_calloc(1, sizeof(**events));
    host_init(&(*events)->host, context, options);
    struct error *error = open_events(*events, names);
    if (error) {
        dotperf_events_close(*events);
        *events = NULL;
    }
    return public_error(error);
}

dotperf_error *dotperf_events_enable(dotperf_events *events, bool is_enabled)
{
    if (!has_rings(events)) {
        counters_switch(&events->counters, is_enabled);
        return NULL;
    }
    if (is_enabled) {
        struct error *error = capture_enable_sideband(&events->capture);
        return public_error(error ? error : capture_enable_samples(&events->capture));
    }
    capture_disable(&events->capture);
    events->reader.may_have_lost = true;
    return NULL;
}

static void add_count(dotperf_events *events, uint32_t event, bool is_on_one_cpu,
                      struct count count)
{
    /* A task's counter for one CPU, or one kind of core, rests while the task is on another. */
    if (events->options.target.kind != TARGET_CPUS &&
        (is_on_one_cpu || events->options.events.items[event].cpus.count))
        count.enabled_ns = count.running_ns;
    dotperf_count *total = &events->counts.items[event];
    total->value +=
        count.running_ns < count.enabled_ns ? (uint64_t)count_scaled(count) : count.value;
    total->enabled_ns += count.enabled_ns;
    total->running_ns += count.running_ns;
}

static struct error *read_counts(dotperf_events *events)
{
    events->counts.count = events->count_pointers.count = 0;
    vec_extend(&events->counts, events->options.events.count);
    TRY(counters_read(&events->counters));
    VEC_EACH (counter, &events->counters.opened)
        add_count(events, counter->event, counter->cpu >= 0, counter->total);
    VEC_EACH (cpu, &events->capture.cpus) {
        VEC_EACH (opened, &cpu->opened) {
            struct event_reading now;
            if (opened->role != ROLE_SAMPLES)
                continue;
            TRY(event_read(opened->fd, &now));
            add_count(events, opened->event_index, true,
                      (struct count){now.value, now.enabled_ns, now.running_ns});
        }
    }
    for (size_t i = 0; i < events->counts.count; i++) {
        events->counts.items[i].event = events->options.events.items[i].name;
        vec_push(&events->count_pointers, &events->counts.items[i]);
    }
    return NULL;
}

dotperf_error *dotperf_events_count(dotperf_events *events, const dotperf_count *const **counts,
                                    size_t *count)
{
    struct error *error = read_counts(events);
    *counts = error ? NULL : events->count_pointers.items;
    *count = events->count_pointers.count;
    return public_error(error);
}

int dotperf_events_fd(const dotperf_events *events)
{
    return has_rings(events) ? events->reader.fd : -1;
}

static bool hold_record(dotperf_events *events, const struct read_record *read)
{
    dotperf_record *record = &events->holder.record;
    /* The kernel gives forks and exits to whoever asks for maps. */
    if (read->kind == READ_SIDE)
        return record_holder_set_side(&events->holder, &read->side) &&
               (events->wants_tasks || record->type == DOTPERF_MMAP || record->lost);
    const struct sample *sample = &read->sample;
    *record = (dotperf_record){.type = DOTPERF_SAMPLE,
                               .pid = sample->origin.pid,
                               .tid = sample->origin.tid,
                               .cpu = sample->origin.cpu,
                               .time_ns = sample->origin.time_ns,
                               .event = events->options.events.items[read->event].name,
                               .period = sample->period,
                               .ip = sample->ip,
                               .address = sample->data_address};
    record_holder_set_fields(&events->holder, &events->formats, sample->payload);
    return true;
}

dotperf_error *dotperf_events_next(dotperf_events *events, const dotperf_record **record)
{
    *record = NULL;
    while (has_rings(events) && !*record) {
        struct read_record read;
        ring_reader_next(&events->reader, &read);
        if (read.kind == READ_NOTHING)
            break;
        *record = hold_record(events, &read) ? &events->holder.record : NULL;
    }
    return NULL;
}

void dotperf_events_close(dotperf_events *events)
{
    if (!events)
        return;
    ring_reader_deinit(&events->reader);
    capture_deinit(&events->capture);
    plan_deinit(&events->plan);
    counters_close(&events->counters);
    record_options_deinit(&events->options);
    field_formats_deinit(&events->formats);
    record_holder_deinit(&events->holder);
    vec_deinit(&events->counts);
    vec_deinit(&events->count_pointers);
    host_deinit(&events->host);
    free(events);
}
