#include "recorder/sources.h"

#include "common/compatibility.h"
#include "common/file.h"
#include "recorder/events/tracefs.h"

#define FIELD(name) offsetof(struct record_options, name)

const struct option_spec source_option_specs[] = {
    {"sched", 0, OPTION_FLAG, NULL, "also record every wait, and who ended it", FIELD(sched), NULL},
    {"syscalls", 0, OPTION_FLAG, NULL, "also record every system call, and how long it took",
     FIELD(syscalls), NULL},
    {"locks", 0, OPTION_FLAG, NULL, "also record every wait for a lock of the kernel", FIELD(locks),
     NULL},
    {"block-io", 0, OPTION_FLAG, NULL, "also record every request to a disk", FIELD(block_io),
     NULL},
    {0},
};

enum trait {
    ON_ALL_CPUS = 1 << 0, /* it may fire in any task, on the target's behalf */
    HAS_STACKS = 1 << 1,
    IS_OPTIONAL = 1 << 2,
};

enum { MAX_TRACEPOINTS = 5 };

static const struct source {
    const char *name;
    size_t flag_offset;
    const char *requirement; /* of the kernel */
    struct tracepoint {
        const char *system, *name;
        uint32_t traits;
    } tracepoints[MAX_TRACEPOINTS];
} sources[] = {
    {SOURCE_SCHED,
     FIELD(sched),
     "CONFIG_EVENT_TRACING",
     {{"sched", "sched_switch", ON_ALL_CPUS},
      {"sched", "sched_waking", ON_ALL_CPUS},
      {"sched", "sched_wakeup_new", ON_ALL_CPUS},
      {"net", "netif_rx", ON_ALL_CPUS | IS_OPTIONAL},
      {"task", "task_rename", ON_ALL_CPUS | IS_OPTIONAL}}},
    {SOURCE_SYSCALLS,
     FIELD(syscalls),
     "CONFIG_HAVE_SYSCALL_TRACEPOINTS",
     {{"raw_syscalls", "sys_enter", HAS_STACKS}, {"raw_syscalls", "sys_exit", 0}}},
    {SOURCE_LOCKS,
     FIELD(locks),
     "Linux 5.19 or later",
     {{"lock", "contention_begin", HAS_STACKS}, {"lock", "contention_end", 0}}},
    {SOURCE_BLOCK_IO,
     FIELD(block_io),
     "CONFIG_BLOCK",
     {{"block", "block_rq_issue", ON_ALL_CPUS | HAS_STACKS},
      {"block", "block_rq_requeue", ON_ALL_CPUS},
      {"block", "block_rq_complete", ON_ALL_CPUS}}},
};

static bool is_wanted(const struct record_options *options, const struct source *source)
{
    return *((const bool *)options + source->flag_offset);
}

/* NULL if none is. */
static const struct source *first_wanted(const struct record_options *options)
{
    for (size_t i = 0; i < ARRAY_SIZE(sources); i++)
        if (is_wanted(options, &sources[i]))
            return &sources[i];
    return NULL;
}

struct error *sources_check(const struct record_options *options)
{
    const struct source *source = first_wanted(options);
    const struct target *target = &options->target;
    if (source && target->cpus.count)
        return error_usage("--%s must see an interval end on any CPU; leave out -C", source->name);
    if (source && options->overwrite)
        return error_usage("--%s needs both ends of each interval, and --overwrite keeps other "
                           "times for each CPU; give one of them",
                           source->name);
    if (sources_reach_beyond_target(options) && target->pids.count && target->tids.count)
        return error_usage("--%s follows either processes or threads; give -p or -t, not both",
                           options->sched ? SOURCE_SCHED : SOURCE_BLOCK_IO);
    return NULL;
}

/*
 * To open and close a tracepoint takes tens of milliseconds. An event that asks for records of
 * namespaces needs the same capability, and is quick.
 */
static bool may_read_tracepoints(const struct target *target)
{
    AUTO(event_deinit) struct event trial = event_dummy("trial");
    trial.attr.namespaces = file_number(2, "/proc/sys/kernel/perf_event_paranoid") >= 0;
    return event_would_open(trial, -1, target->online_cpus.items[0], -1);
}

static struct error *find_tracepoints(const struct target *target, char **root)
{
    if (!may_read_tracepoints(target))
        return error_as(ERROR_FORBIDDEN, error_new("this user may not trace the kernel; run as %s",
                                                   geteuid() ? "root" : "the host's root"));
    return tracefs_find(root);
}

static void fall_back_to_switches(struct record_options *options, const struct error *cause)
{
    AUTO(buf_deinit) struct buf others = {0};
    for (size_t i = 0; i < ARRAY_SIZE(sources); i++) {
        if (!is_wanted(options, &sources[i]))
            continue;
        vec_push(&options->missing_sources, must_asprintf("%s-tracepoints", sources[i].name));
        *((bool *)options + sources[i].flag_offset) = false;
        if (i)
            buf_printf(&others, "%s--%s", others.size ? " or " : ", and nothing for ",
                       sources[i].name);
    }
    options->off_cpu = true;
    if (!options->quiet)
        environment_log(options->environment, "tracepoints-missing",
                        "--sched records only how long threads wait, with no wakers or critical "
                        "path%s: %s",
                        buf_string(&others), cause->message);
}

static struct error *add_tracepoint(struct record_options *options, const char *root,
                                    const struct source *source, const struct tracepoint *point)
{
    AUTO_FREE char *name = must_asprintf("%s:%s", point->system, point->name),
                   *folder = must_asprintf("%s/events/%s/%s", root, point->system, point->name);
    if (access(folder, F_OK) < 0 && errno == ENOENT)
        return point->traits & IS_OPTIONAL
                   ? NULL
                   : error_as(ERROR_UNSUPPORTED,
                              error_new("this kernel has no tracepoint %s; it needs %s", name,
                                        source->requirement));
    TRY(event_list_parse(&options->events, name));
    struct event *event = vec_last(&options->events);
    event->source_of = must_strdup(source->name);
    event->attr.sample_period = 1;
    event->has_rate = true;
    event->omits_stacks = !(point->traits & HAS_STACKS);
    /* Only the kernel knows who is in a cgroup, so it picks the starts. */
    event->is_on_all_cpus =
        (point->traits & ON_ALL_CPUS) && !(options->target.cgroup && !event->omits_stacks);
    return NULL;
}

/* The scheduler's tracepoints fire for every task. This tells which switches are the target's. */
static void add_switch_stacks(struct record_options *options)
{
    const struct target *target = &options->target;
    if (!options->call_graph && !target->tids.count && !target->cgroup)
        return;
    event_list_add_off_cpu(&options->events);
    struct event *event = vec_last(&options->events);
    free(event->name);
    event->name = must_strdup(SWITCH_STACKS_EVENT);
    event->source_of = must_strdup(SOURCE_SCHED);
}

struct error *sources_add(struct record_options *options)
{
    const struct source *first = first_wanted(options);
    if (!first)
        return NULL;
    AUTO_FREE char *root = NULL;
    struct error *error = find_tracepoints(&options->target, &root);
    if (error && !options->sched)
        return error_context(error, "--%s", first->name);
    if (error)
        fall_back_to_switches(options, error);
    if (failed(error))
        return NULL;
    for (const struct source *source = first; source < sources + ARRAY_SIZE(sources); source++)
        for (size_t i = 0; i < MAX_TRACEPOINTS && source->tracepoints[i].name; i++)
            if (is_wanted(options, source))
                TRY(error_context(add_tracepoint(options, root, source, &source->tracepoints[i]),
                                  "--%s", source->name));
    if (options->sched) {
        options->off_cpu = false; /* the same waits come from the tracepoints */
        add_switch_stacks(options);
    }
    return NULL;
}

bool sources_reach_beyond_target(const struct record_options *options)
{
    return options->sched || options->block_io;
}

bool records_data_maps(const struct record_options *options)
{
    const struct target *target = &options->target;
    bool may_be_hung = options->off_cpu && (target->pids.count || target->tids.count);
    return options->data_addresses || options->syscalls || may_be_hung ||
           (options->call_graph && options->sched);
}
