#include "format/event.h"

#include "common/text.h"

void event_deinit(struct event *event)
{
    free(event->name);
    free(event->tracepoint);
    free(event->filter);
    free(event->source_of);
    free(event->unit);
    idset_deinit(&event->cpus);
    *event = (struct event){0};
}

void event_list_deinit(struct event_list *list)
{
    VEC_EACH (event, list)
        event_deinit(event);
    vec_deinit(list);
    string_vec_deinit(&list->skipped);
    string_vec_deinit(&list->definitions);
    string_vec_deinit(&list->vendor_files);
    if (list->remove_probes)
        list->remove_probes(&list->probes);
}

bool event_list_samples_kernel(const struct event_list *list)
{
    VEC_EACH (event, list)
        if (!event->attr.exclude_kernel)
            return true;
    return false;
}

bool event_is_source_of(const struct event *event, const char *source)
{
    return event->source_of && !strcmp(event->source_of, source);
}

bool event_is_kernel_source(const struct event *event)
{
    return event_is_source_of(event, SOURCE_SCHED) || event_is_source_of(event, SOURCE_SYSCALLS) ||
           event_is_source_of(event, SOURCE_LOCKS) || event_is_source_of(event, SOURCE_BLOCK_IO);
}

bool event_is_hardware(const struct event *event)
{
    uint32_t type = event->attr.type;
    return type != PERF_TYPE_SOFTWARE && type != PERF_TYPE_TRACEPOINT &&
           type != PERF_TYPE_BREAKPOINT;
}

bool event_is_off_cpu(const struct event *event)
{
    return event->attr.type == PERF_TYPE_SOFTWARE &&
           event->attr.config == PERF_COUNT_SW_CONTEXT_SWITCHES &&
           text_starts_with(event->name, OFF_CPU_EVENT);
}

bool event_is_interval(const struct event *event)
{
    return event_is_off_cpu(event) ||
           (event->attr.type == PERF_TYPE_TRACEPOINT && event->attr.config1 == INTERVAL_MARK);
}

bool event_has_fields(const struct event *event)
{
    return (event->attr.sample_type & PERF_SAMPLE_RAW) &&
           (event->attr.type == PERF_TYPE_TRACEPOINT || event_is_interval(event));
}

bool event_counts_time(const struct event *event)
{
    return event_is_interval(event) || (event->attr.type == PERF_TYPE_SOFTWARE &&
                                        (event->attr.config == PERF_COUNT_SW_CPU_CLOCK ||
                                         event->attr.config == PERF_COUNT_SW_TASK_CLOCK));
}

bool event_is_exhaustive(const struct event *event)
{
    return event_is_interval(event) ||
           (!event->attr.freq && event->attr.sample_period == 1 && !event_counts_time(event));
}
