#include "recorder/attributes.h"

#include "format/layout.h"
#include "recorder/processor.h"
#include "recorder/sources.h"

#include <inttypes.h>

/* A thread waits inside the C library, which seldom has frame pointers. This gets it out. */
enum { WAIT_DUMP_BYTES = 1024 };

bool starts_at_exec(const struct record_options *options)
{
    return options->target.kind == TARGET_COMMAND && !options->control.starts_disabled;
}

/* All that share a ring must agree on the clock, and all records must end alike. */
static void configure_common(struct perf_event_attr *attr, const struct record_options *options)
{
    attr->sample_type = COMMON_SAMPLE_TYPE;
    attr->sample_id_all = 1;
    attr->use_clockid = options->clock_id != CLOCK_PERF;
    attr->clockid = attr->use_clockid ? options->clock_id : 0;
}

static void configure_for_target(struct event *event, const struct record_options *options,
                                 const struct plan *plan)
{
    struct perf_event_attr *attr = &event->attr;
    const struct target *target = &options->target;
    bool threads_only = target->tids.count && !target->pids.count;
    configure_common(attr, options);
    attr->read_format = READ_FORMAT_LOST;
    attr->write_backward = options->overwrite;
    event->is_in_cgroup = target->cgroup && !event->is_on_all_cpus;
    event->cgroup_fd = target->cgroup_fd;
    attr->inherit =
        !plan->is_per_cpu && !event->is_on_all_cpus && !options->no_inherit && !threads_only;
    attr->disabled = 1;
    attr->enable_on_exec = starts_at_exec(options) && !event->is_on_all_cpus;
}

static void configure_rate(struct event *event, const struct record_options *options,
                           const struct plan *plan)
{
    struct perf_event_attr *attr = &event->attr;
    if (event->has_rate)
        return;
    attr->freq = takes_common_frequency(event, options);
    if (attr->freq)
        attr->sample_freq = plan->frequency;
    else
        attr->sample_period = options->period ? options->period : 1;
}

static void configure_stacks(struct event *event, const struct record_options *options,
                             const struct plan *plan)
{
    struct perf_event_attr *attr = &event->attr;
    bool is_lock = event_is_source_of(event, SOURCE_LOCKS);
    if (event->omits_stacks || (!options->call_graph && !event_is_off_cpu(event) && !is_lock))
        return;
    attr->sample_type |= PERF_SAMPLE_CALLCHAIN;
    attr->exclude_callchain_kernel =
        attr->exclude_kernel || (options->stack_spaces.only_user && !is_lock);
    if (options->stack_spaces.only_kernel) {
        attr->exclude_callchain_user = 1;
        return;
    }
    bool is_unwound = options->call_graph == CALL_GRAPH_DWARF || record_options_unwind(options);
    attr->exclude_callchain_user = is_unwound || (is_lock && !options->call_graph);
    bool is_frequent = event_is_kernel_source(event),
         is_wait = event_is_off_cpu(event) || (is_frequent && !is_lock);
    if (is_unwound || (is_wait && USER_REGISTER_MASK)) {
        attr->sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
        attr->sample_regs_user = USER_REGISTER_MASK;
        attr->sample_stack_user = !is_unwound   ? WAIT_DUMP_BYTES
                                  : is_frequent ? plan->source_dump_bytes
                                                : plan->stack_dump_bytes;
    } else if (options->call_graph != CALL_GRAPH_NONE && LINK_REGISTER_MASK) {
        /* It has the caller of a function that has made no frame. */
        attr->sample_type |= PERF_SAMPLE_REGS_USER;
        attr->sample_regs_user = LINK_REGISTER_MASK;
    }
}

/* Each write of a ring would otherwise put more records into one. */
static void leave_out_drain_threads(struct event *event, const struct plan *plan)
{
    if (plan->is_per_cpu && event_is_source_of(event, SOURCE_SYSCALLS) && !event->filter)
        event->filter = must_strdup("comm != \"" DRAIN_NAME "\"");
}

void configure_sampling(struct record_options *options, const struct plan *plan)
{
    uint64_t limit = highest_sample_rate();
    bool was_lowered = false;
    for (size_t i = 0; i < options->events.count; i++) {
        struct event *event = &options->events.items[i];
        struct perf_event_attr *attr = &event->attr;
        configure_for_target(event, options, plan);
        configure_rate(event, options, plan);
        if (attr->freq && attr->sample_freq > limit) {
            was_lowered |= attr->sample_freq != UINT64_MAX;
            attr->sample_freq = limit;
        }
        if (event->leader != i) /* a member runs whenever its leader does */
            attr->disabled = attr->enable_on_exec = 0;
        attr->sample_type |= PERF_SAMPLE_IP;
        /* With PERIOD, a software event or tracepoint would ignore a fixed period. */
        if (attr->freq || event_is_off_cpu(event) || event->source_of ||
            (attr->type == PERF_TYPE_TRACEPOINT && attr->sample_period == 1))
            attr->sample_type |= PERF_SAMPLE_PERIOD;
        if (attr->type == PERF_TYPE_TRACEPOINT)
            attr->sample_type |= PERF_SAMPLE_RAW;
        if (options->data_addresses)
            attr->sample_type |= PERF_SAMPLE_ADDR;
        if (options->all_cgroups)
            attr->sample_type |= PERF_SAMPLE_CGROUP;
        configure_stacks(event, options, plan);
        processor_configure(event, options);
        leave_out_drain_threads(event, plan);
    }
    if (was_lowered && !options->quiet)
        environment_log(options->environment, NULL,
                        "sampling at %" PRIu64
                        " Hz, the most that kernel.perf_event_max_sample_rate allows",
                        limit);
}

struct event ring_owner_event(const struct record_options *options)
{
    struct event event = event_dummy("ring buffer");
    configure_common(&event.attr, options);
    return event;
}

struct event sideband_event(const struct record_options *options, const struct plan *plan)
{
    struct event event = event_dummy("sideband");
    struct perf_event_attr *attr = &event.attr;
    configure_for_target(&event, options, plan);
    attr->write_backward = 0;
    event.is_in_cgroup = false; /* a task may map its code before it joins */
    /* A thread that is not sampled can still map code for one that is. */
    attr->inherit = !plan->is_per_cpu;
    attr->enable_on_exec = options->target.kind == TARGET_COMMAND;
    attr->mmap = attr->mmap2 = attr->comm = attr->comm_exec = attr->task = attr->ksymbol = 1;
    attr->mmap_data = records_data_maps(options);
    attr->cgroup = options->all_cgroups;
    attr->build_id = options->build_id_maps != CHOICE_NO;
    return event;
}

/* An event of its own, so that lost switches are not counted as lost samples. */
struct event switch_event(const struct record_options *options, const struct plan *plan)
{
    struct event event = event_dummy("context switches");
    configure_for_target(&event, options, plan);
    event.attr.context_switch = 1;
    return event;
}
