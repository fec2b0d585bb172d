#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

#include "analyzer/cli/commands/commands.h"
#include "analyzer/cli/commands/config.h"
#include "analyzer/cli/counting/measurement.h"
#include "analyzer/cli/counting/top_down.h"
#include "analyzer/cli/views/counts.h"
#include "analyzer/probes/finder.h"
#include "common/cli/command_line.h"
#include "common/cli/perf_omissions.h"
#include "common/file.h"
#include "common/place.h"
#include "common/text.h"
#include "common/units.h"
#include "recorder/events/probe.h"
#include "recorder/events/processes.h"
#include "recorder/events/spaces.h"

struct stat_command {
    struct environment environment;
    struct event_list events;
    struct target target;
    struct control_options control;
    struct spaces spaces;
    struct counters counters;
    struct results results;
    struct measurement measurement;
    struct count_format format;
    uint64_t repeats, detail;
    enum choice scales;
    bool counts_nothing, wants_top_down, wants_ipc, clears_screen;
    bool no_inherit, appends, by_level[LEVEL_NODE + 1], has_printed;
    const char *output;
    int fd, log_fd;
};

static void stat_command_deinit(struct stat_command *stat)
{
    results_deinit(&stat->results);
    event_list_deinit(&stat->events);
    target_deinit(&stat->target);
    control_close(&stat->measurement.control);
    control_options_deinit(&stat->control);
    if (stat->output)
        close_pointee(&stat->fd);
}

static struct error *add_detail(void *field, const char *value)
{
    (void)value;
    ++*(uint64_t *)field;
    return NULL;
}

static struct error *parse_repeats(void *field, const char *value)
{
    uint64_t *repeats = field;
    if (!parse_number(value, repeats))
        return error_usage("'%s' is not a whole number", value);
    *repeats = *repeats ? *repeats : UINT64_MAX;
    return NULL;
}

static struct error *parse_metrics(void *field, const char *value)
{
    struct stat_command *stat = field;
    AUTO(string_vec_deinit) string_vec names = {0};
    text_split(value, ",", &names);
    VEC_EACH (name, &names) {
        if (!strcasecmp(*name, "IPC"))
            stat->wants_ipc = true;
        else if (!strcasecmp(*name, "TopdownL1"))
            stat->wants_top_down = true;
        else
            return error_usage("of perf's metrics there are only IPC and TopdownL1; for '%s', "
                               "count its events with -e",
                               *name);
    }
    return names.count ? NULL : error_usage("the list is empty");
}

static struct error *parse_log_fd(void *field, const char *value)
{
    uint64_t fd;
    int flags = parse_decimal(value, &fd) && fd <= INT32_MAX ? fcntl((int)fd, F_GETFL) : -1;
    if (flags < 0 || (flags & O_ACCMODE) == O_RDONLY)
        return error_usage("'%s' is not a descriptor that is open for writing; in a shell, 3>FILE "
                           "opens 3",
                           value);
    *(int *)field = (int)fd;
    return NULL;
}

#define FIELD(name) offsetof(struct stat_command, name)
static const struct option_spec time_options[] = {
    {"no-inherit", 'i', OPTION_FLAG, NULL, "leave out new threads and child processes",
     FIELD(no_inherit), NULL},
    {"duration", 0, OPTION_CALL, "SECONDS", "stop after this long, and end the command",
     FIELD(measurement.duration_ns), option_parse_seconds},
    {"timeout", 0, OPTION_CALL, "MS", "the same, in milliseconds", FIELD(measurement.duration_ns),
     option_parse_milliseconds},
    {"repeat", 'r', OPTION_CALL, "N",
     "run the command N times, or with 0 until Ctrl-C; print\nmeans and their spread",
     FIELD(repeats), parse_repeats},
    {"sync", 'S', OPTION_FLAG, NULL, "write dirty pages to disk before each run",
     FIELD(measurement.syncs), NULL},
    {"pre", 0, OPTION_STRING, "COMMAND", "a shell command to run before each run, uncounted",
     FIELD(measurement.pre), NULL},
    {"post", 0, OPTION_STRING, "COMMAND", "and one to run after each", FIELD(measurement.post),
     NULL},
    {0},
};
static const struct option_spec counting_options[] = {
    {"null", 'n', OPTION_FLAG, NULL, "open no counters, and only take the time",
     FIELD(counts_nothing), NULL},
    {"topdown", 0, OPTION_FLAG, NULL, "what the processor's pipeline slots were spent on",
     FIELD(wants_top_down), NULL},
    {"metrics", 'M', OPTION_CALL, "LIST",
     "IPC, for instructions per cycle; or TopdownL1, the same\nas --topdown", 0, parse_metrics},
    {"detailed", 'd', OPTION_CALL, NULL, "add cache events; twice, TLB events too", FIELD(detail),
     add_detail},
    {"scale", 0, OPTION_SWITCH, NULL, "make up for multiplexing (default: yes)", FIELD(scales),
     NULL},
    {0},
};
static const struct option_spec output_options[] = {
    {"interval-print", 'I', OPTION_CALL, "MS", "print the counts of each interval",
     FIELD(measurement.interval_ns), option_parse_milliseconds},
    {"interval-count", 0, OPTION_NUMBER, "N", "stop after N intervals",
     FIELD(measurement.interval_count), NULL},
    {"interval-clear", 0, OPTION_FLAG, NULL, "clear the screen before each", FIELD(clears_screen),
     NULL},
    {"no-aggr", 'A', OPTION_FLAG, NULL, "a row for each CPU", FIELD(by_level[LEVEL_CPU]), NULL},
    {"per-core", 0, OPTION_FLAG, NULL, "for each core", FIELD(by_level[LEVEL_CORE]), NULL},
    {"per-socket", 0, OPTION_FLAG, NULL, "for each socket", FIELD(by_level[LEVEL_SOCKET]), NULL},
    {"per-node", 0, OPTION_FLAG, NULL, "for each NUMA node", FIELD(by_level[LEVEL_NODE]), NULL},
    {"per-thread", 0, OPTION_FLAG, NULL, "for each thread of -p, -t or -a",
     FIELD(results.is_by_thread), NULL},
    {"table", 0, OPTION_FLAG, NULL, "with -r, the time of each run", FIELD(format.lists_runs),
     NULL},
    {"field-separator", 'x', OPTION_STRING, "SEP", "perf's columns, separated by this",
     FIELD(format.separator), NULL},
    {"json", 'j', OPTION_FLAG, NULL, "a JSON object for each row, with perf's keys",
     FIELD(format.as_json), NULL},
    {"json-output", 0, OPTION_FLAG, NULL, NULL, FIELD(format.as_json), NULL},
    {"big-num", 'B', OPTION_SWITCH, NULL, "commas in the table's numbers (default: yes)",
     FIELD(format.big_numbers), NULL},
    {"output", 'o', OPTION_STRING, "FILE", "where to print (default: stderr)", FIELD(output), NULL},
    {"append", 0, OPTION_FLAG, NULL, "add to that file", FIELD(appends), NULL},
    {"log-fd", 0, OPTION_CALL, "N", "print to this descriptor", FIELD(log_fd), parse_log_fd},
    {0},
};

static struct error *check_per_thread(const struct stat_command *stat)
{
    if (stat->results.is_grouped || stat->target.cgroup)
        return error_usage("--per-thread cannot go with -G, -A or another --per- option");
    if (stat->target.kind == TARGET_COMMAND)
        return error_usage("--per-thread counts threads that are running; give -p, -t or -a");
    VEC_EACH (event, &stat->events)
        if (event_is_uncore(event))
            return error_usage("'%s' counts the whole machine; leave it or --per-thread out",
                               event->name);
    return NULL;
}

/* How many of the events need a counter, and how many of those are outside the cores. */
static size_t count_counters(const struct event_list *events, size_t *uncore)
{
    size_t count = *uncore = 0;
    VEC_EACH (event, events) {
        count += !event_is_time(event);
        *uncore += event_is_uncore(event);
    }
    return count;
}

static struct error *check(struct stat_command *stat)
{
    for (enum cpu_level level = LEVEL_CPU; level <= LEVEL_NODE; level++) {
        if (stat->by_level[level] && stat->results.is_grouped)
            return error_usage("give only one of -A, --per-core, --per-socket and --per-node");
        stat->results.level = stat->by_level[level] ? level : stat->results.level;
        stat->results.is_grouped |= stat->by_level[level];
    }
    if (stat->results.is_grouped && stat->target.kind != TARGET_CPUS)
        return error_usage("-A and --per-core, -socket and -node count whole CPUs; give -a or -C");
    if (stat->results.is_by_thread)
        TRY(check_per_thread(stat));
    if (stat->counts_nothing && (count_counters(&stat->events, &(size_t){0}) || stat->detail ||
                                 stat->wants_top_down || stat->wants_ipc))
        return error_usage("--null opens no counters; leave out either it or -e, -d and --topdown");
    if (stat->format.lists_runs && stat->repeats < 2)
        return error_usage("--table lists several runs; give -r 2 or more");
    if (stat->format.as_json && stat->format.separator)
        return error_usage("--json and -x are two output forms; give one of them");
    if (stat->repeats > 1 && (!stat->measurement.command || stat->measurement.interval_ns))
        return error_usage("-r needs a command, and cannot go with -I");
    if (stat->measurement.interval_count && !stat->measurement.interval_ns)
        return error_usage("--interval-count needs -I");
    if (stat->clears_screen && !stat->measurement.interval_ns)
        return error_usage("--interval-clear needs -I");
    if (stat->output && stat->log_fd >= 0)
        return error_usage("-o and --log-fd both say where to print; give one of them");
    return stat->appends && !stat->output && stat->log_fd < 0 ? error_usage("--append needs -o")
                                                              : NULL;
}

static struct error *add_events(struct stat_command *stat)
{
    static const char *const details[] = {
        "L1-dcache-loads,L1-dcache-load-misses,LLC-loads,LLC-load-misses",
        "L1-icache-loads,L1-icache-load-misses,dTLB-loads,dTLB-load-misses,iTLB-loads,iTLB-load-"
        "misses"};
    bool counts_cpus = stat->target.kind == TARGET_CPUS && !stat->results.is_by_thread;
    bool is_table =
        !stat->format.as_json && !stat->format.separator && !stat->measurement.interval_ns;
    if (stat->counts_nothing) /* only the table has a line of its own for the time */
        return is_table || stat->events.count
                   ? NULL
                   : counted_events_parse(&stat->events, "duration_time");
    if (stat->wants_ipc)
        TRY(event_list_parse(&stat->events, "{instructions,cycles}"));
    if (stat->wants_top_down) {
        TRY(top_down_add(&stat->events,
                         counts_cpus && !stat->target.cgroup && !stat->by_level[LEVEL_CPU]));
    } else if (!stat->events.count) {
        TRY(event_list_parse(&stat->events, counts_cpus ? "cpu-clock" : "task-clock"));
        TRY(event_list_parse(&stat->events, "context-switches,cpu-migrations,page-faults,cycles,"
                                            "instructions,branches,branch-misses"));
        TRY(top_down_add_free(&stat->events));
    }
    for (size_t i = 0; i < min_u64(stat->detail, ARRAY_SIZE(details)); i++)
        TRY(event_list_parse(&stat->events, details[i]));
    event_list_split_hybrid(&stat->events);
    return NULL;
}

static struct error *settle_target(struct stat_command *stat)
{
    struct target *target = &stat->target;
    size_t uncore, counters = count_counters(&stat->events, &uncore);
    if (uncore && uncore == counters && !stat->detail && !stat->wants_top_down &&
        !stat->wants_ipc && !target_is_given(target))
        target->all_cpus = true;
    TRY(target_resolve(target, stat->measurement.command));
    TRY(check(stat));
    /* They cannot leave the kernel out, and trying that would hide the lack of permission. */
    VEC_EACH (event, &stat->events)
        event->has_privilege |= target->kind == TARGET_CPUS && event_is_uncore(event);
    if (uncore && target->kind != TARGET_CPUS)
        environment_log(&stat->environment, "uncore",
                        "events outside the cores, such as energy or memory traffic, count the "
                        "whole machine and not only the tasks");
    return NULL;
}

static struct error *settle(struct stat_command *stat)
{
    TRY(settle_target(stat));
    TRY(probes_refuse_calls(&stat->events));
    TRY(probes_make(&stat->events, probe_find, &stat->target, stat->measurement.command,
                    &stat->environment));
    TRY(add_events(stat));
    TRY(spaces_apply(stat->spaces, &stat->events));
    TRY(control_open(&stat->measurement.control, &stat->control, &stat->environment));
    /* A program may be reading the columns from stderr. */
    if (stat->output || stat->target.denied.count ||
        (!stat->format.separator && !stat->format.as_json))
        target_warn(&stat->target, &stat->environment);
    stat->counters = (struct counters){
        .environment = &stat->environment,
        .events = &stat->events,
        .target = &stat->target,
        .is_by_thread = stat->results.is_by_thread,
        .inherits = !stat->no_inherit && (stat->target.pids.count || !stat->target.tids.count)};
    stat->results.events = &stat->events;
    stat->results.is_unscaled = stat->scales == CHOICE_NO;
    results_init(&stat->results, &stat->target.cpus);
    stat->format.has_spread = stat->repeats > 1;
    stat->format.hides_zeros = stat->results.is_by_thread && stat->target.kind == TARGET_CPUS;
    stat->format.cgroup = stat->target.cgroup;
    if (stat->format.separator && !strcmp(stat->format.separator, "\\t"))
        stat->format.separator = "\t";
    if (stat->log_fd >= 0) {
        stat->fd = stat->log_fd;
        return NULL;
    }
    if (!stat->output || !strcmp(stat->output, "-")) {
        stat->fd = stat->output ? fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0) : STDERR_FILENO;
        return stat->fd < 0 ? error_errno("cannot write standard output") : NULL;
    }
    /* It is emptied only when there is something to put in it. */
    AUTO(place_deinit) struct place place = {0};
    TRY(place_find(&place, stat->output, &stat->environment));
    return place_open(&place, O_APPEND, &stat->fd);
}

static struct error *print(struct stat_command *stat, const struct buf *text)
{
    struct stat status;
    bool must_empty = stat->output && strcmp(stat->output, "-") != 0 && !stat->appends &&
                      !stat->has_printed && fstat(stat->fd, &status) == 0 &&
                      S_ISREG(status.st_mode);
    stat->has_printed = true;
    return (!must_empty || ftruncate(stat->fd, 0) == 0) &&
                   write_fully(stat->fd, text->data, text->size)
               ? NULL
               : error_errno("cannot write the counts");
}

static struct error *print_interval(void *context, uint64_t time_ns)
{
    struct stat_command *stat = context;
    AUTO(buf_deinit) struct buf text = {0};
    buf_add_string(&text, stat->clears_screen ? "\033[H\033[2J" : "");
    counts_print_interval(&stat->results, &stat->format, time_ns,
                          !stat->has_printed || stat->clears_screen, &text);
    return print(stat, &text);
}

static struct error *print_total(struct stat_command *stat)
{
    const struct target *target = &stat->target;
    AUTO(buf_deinit) struct buf subject = {0}, text = {0};
    buf_add_string(&subject, target->pids.count            ? "process id '"
                             : target->tids.count          ? "thread id '"
                             : target->cgroup              ? "cgroup '"
                             : target->has_chosen_cpus     ? "'CPU(s) "
                             : target->kind == TARGET_CPUS ? "'system wide"
                                                           : "'");
    if (target->cgroup)
        buf_add_string(&subject, target->cgroup);
    else if (target->kind == TARGET_TASKS || target->has_chosen_cpus)
        idset_format(target->pids.count   ? &target->pids
                     : target->tids.count ? &target->tids
                                          : &target->cpus,
                     &subject);
    for (char **word = stat->measurement.command; target->kind == TARGET_COMMAND && *word; word++)
        buf_printf(&subject, "%s%s", word > stat->measurement.command ? " " : "", *word);
    buf_add_char(&subject, '\'');
    counts_print_total(&stat->results, &stat->format, buf_string(&subject), &text);
    return print(stat, &text);
}

static volatile sig_atomic_t was_interrupted_between_runs;

static void note_interrupt(int signal_number)
{
    (void)signal_number;
    was_interrupted_between_runs = 1;
}

/* `exit_status` is that of the first run that failed. Ctrl-C ends the runs, wherever it falls. */
static struct error *take_runs(struct stat_command *stat, int *exit_status)
{
    struct sigaction before;
    if (stat->repeats > 1 && sigaction(SIGINT, NULL, &before) == 0 && before.sa_handler == SIG_DFL)
        sigaction(SIGINT, &(struct sigaction){.sa_handler = note_interrupt, .sa_flags = SA_RESTART},
                  NULL);
    for (uint64_t run = 1;; run++) {
        struct error *error = measurement_take(&stat->measurement);
        *exit_status = *exit_status ? *exit_status : stat->measurement.exit_status;
        if (error || run == stat->repeats || stat->measurement.was_interrupted ||
            was_interrupted_between_runs)
            return error;
        target_gather(&stat->target);
    }
}

struct error *command_stat(int argc, char **argv)
{
    AUTO(option_defaults_deinit) struct option_defaults defaults = {0};
    AUTO(stat_command_deinit)
    struct stat_command stat = {
        .environment = terminal_environment(), .repeats = 1, .fd = -1, .log_fd = -1};
    AUTO_FREE struct option_spec *event_options = counted_event_options();
    const struct option_group groups[] = {
        {"Whom and when", target_option_specs, &stat.target},
        {NULL, time_options, &stat},
        {NULL, control_option_specs, &stat.control},
        {"What", event_options, &stat.events},
        {NULL, space_option_specs, &stat.spaces},
        {NULL, counting_options, &stat},
        {"Output", output_options, &stat},
    };
    struct command_line line = {
        .command = "dotperf stat",
        .operands = "[-- COMMAND [ARGUMENTS]]",
        .description = "Counts events in a command, running tasks or the whole machine.",
        .examples = "  dotperf stat -r 5 -- make\n"
                    "  dotperf stat -e '{cycles,instructions}' -a --per-core -I 1000\n"
                    "  dotperf stat -e 'syscalls:sys_enter_read*' -x, -o counts.csv -p 1234\n",
        .groups = groups,
        .group_count = ARRAY_SIZE(groups),
        .alternatives = (const char *const[]){TARGET_ALTERNATIVES, "event filter",
                                              "json json-output field-separator", "output log-fd",
                                              "repeat interval-print",
                                              "no-aggr per-core per-socket per-node per-thread",
                                              "null event", "null detailed", "null topdown", NULL},
    };
    TRY(config_parse(&defaults, &line, argc, argv));
    if (line.showed_help)
        return NULL;
    stat.measurement.command = *line.rest ? line.rest : NULL;
    TRY(settle(&stat));
    stat.measurement.counters = &stat.counters;
    stat.measurement.results = &stat.results;
    stat.measurement.on_interval = print_interval;
    stat.measurement.context = &stat;
    int exit_status = 0;
    struct error *error = take_runs(&stat, &exit_status);
    const char *advice = error && error->errnum == ENOENT && *line.rest
                             ? perf_omission_advice(line.command, *line.rest)
                             : NULL;
    if (advice) {
        error_free(error);
        return error_usage("perf's 'stat %s' is left out; %s", *line.rest, advice);
    }
    /* The runs before a failed --pre or --post still count. */
    if (!stat.measurement.interval_ns &&
        (!error || (stat.measurement.hook_failed && stat.results.runs_ns.count)))
        error = error_first(error, print_total(&stat));
    return error ? error : error_of_status(exit_status);
}
