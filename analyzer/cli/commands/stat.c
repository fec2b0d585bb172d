#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

#include "analyzer/cli/commands/commands.h"
#include "analyzer/cli/commands/config.h"
#include "analyzer/cli/counting/measurement.h"
#include "analyzer/cli/views/counts.h"
#include "analyzer/probes/finder.h"
#include "common/cli/command_line.h"
#include "common/file.h"
#include "common/place.h"
#include "common/text.h"
#include "recorder/events/probe.h"

struct stat_command {
    struct environment environment;
    struct event_list events;
    struct target target;
    struct counters counters;
    struct results results;
    struct measurement measurement;
    struct count_format format;
    uint64_t repeats, detail;
    enum choice scales;
    bool no_inherit, appends, by_level[LEVEL_NODE + 1], has_printed;
    const char *output;
    int fd;
};

static void stat_command_deinit(struct stat_command *stat)
{
    results_deinit(&stat->results);
    event_list_deinit(&stat->events);
    target_deinit(&stat->target);
    if (stat->output)
        close_pointee(&stat->fd);
}

static struct error *add_detail(void *field, const char *value)
{
    (void)value;
    ++*(uint64_t *)field;
    return NULL;
}

#define FIELD(name) offsetof(struct stat_command, name)
static const struct option_spec time_options[] = {
    {"no-inherit", 'i', OPTION_FLAG, NULL, "leave out new threads and child processes",
     FIELD(no_inherit), NULL},
    {"delay", 'D', OPTION_CALL, "MS", "start counting after this many milliseconds",
     FIELD(measurement.delay_ns), option_parse_milliseconds},
    {"duration", 0, OPTION_CALL, "SECONDS", "stop after this long, and end the command",
     FIELD(measurement.duration_ns), option_parse_seconds},
    {"timeout", 0, OPTION_CALL, "MS", "the same, in milliseconds", FIELD(measurement.duration_ns),
     option_parse_milliseconds},
    {"repeat", 'r', OPTION_NUMBER, "N", "run the command N times; print means and their spread",
     FIELD(repeats), NULL},
    {0},
};
static const struct option_spec counting_options[] = {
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
    {"no-aggr", 'A', OPTION_FLAG, NULL, "a row for each CPU", FIELD(by_level[LEVEL_CPU]), NULL},
    {"per-core", 0, OPTION_FLAG, NULL, "for each core", FIELD(by_level[LEVEL_CORE]), NULL},
    {"per-socket", 0, OPTION_FLAG, NULL, "for each socket", FIELD(by_level[LEVEL_SOCKET]), NULL},
    {"per-node", 0, OPTION_FLAG, NULL, "for each NUMA node", FIELD(by_level[LEVEL_NODE]), NULL},
    {"field-separator", 'x', OPTION_STRING, "SEP", "perf's columns, separated by this",
     FIELD(format.separator), NULL},
    {"json", 'j', OPTION_FLAG, NULL, "a JSON object for each row, with perf's keys",
     FIELD(format.as_json), NULL},
    {"big-num", 'B', OPTION_SWITCH, NULL, "commas in the table's numbers (default: yes)",
     FIELD(format.big_numbers), NULL},
    {"output", 'o', OPTION_STRING, "FILE", "where to print (default: stderr)", FIELD(output), NULL},
    {"append", 0, OPTION_FLAG, NULL, "add to that file", FIELD(appends), NULL},
    {0},
};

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
    if (stat->format.as_json && stat->format.separator)
        return error_usage("--json and -x are two output forms; give one of them");
    if (stat->repeats > 1 && (!stat->measurement.command || stat->measurement.interval_ns))
        return error_usage("-r needs a command, and cannot go with -I");
    if (stat->measurement.interval_count && !stat->measurement.interval_ns)
        return error_usage("--interval-count needs -I");
    return stat->appends && !stat->output ? error_usage("--append needs -o") : NULL;
}

static struct error *settle(struct stat_command *stat)
{
    static const char *const details[] = {
        "L1-dcache-loads,L1-dcache-load-misses,LLC-loads,LLC-load-misses",
        "L1-icache-loads,L1-icache-load-misses,dTLB-loads,dTLB-load-misses,iTLB-loads,iTLB-load-"
        "misses"};
    TRY(target_resolve(&stat->target, stat->measurement.command));
    TRY(check(stat));
    TRY(probes_refuse_calls(&stat->events));
    TRY(probes_make(&stat->events, probe_find, &stat->target, stat->measurement.command,
                    &stat->environment));
    if (!stat->events.count) {
        TRY(event_list_parse(&stat->events,
                             stat->target.kind == TARGET_CPUS ? "cpu-clock" : "task-clock"));
        TRY(event_list_parse(&stat->events, "context-switches,cpu-migrations,page-faults,cycles,"
                                            "instructions,branches,branch-misses"));
    }
    for (size_t i = 0; i < min_u64(stat->detail, ARRAY_SIZE(details)); i++)
        TRY(event_list_parse(&stat->events, details[i]));
    event_list_split_hybrid(&stat->events);
    stat->counters = (struct counters){
        .environment = &stat->environment,
        .events = &stat->events,
        .target = &stat->target,
        .inherits = !stat->no_inherit && (stat->target.pids.count || !stat->target.tids.count)};
    stat->results.events = &stat->events;
    stat->results.is_unscaled = stat->scales == CHOICE_NO;
    results_init(&stat->results, &stat->target.cpus);
    stat->format.has_spread = stat->repeats > 1;
    stat->format.cgroup = stat->target.cgroup;
    if (stat->format.separator && !strcmp(stat->format.separator, "\\t"))
        stat->format.separator = "\t";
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
    counts_print_interval(&stat->results, &stat->format, time_ns, !stat->has_printed, &text);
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

struct error *command_stat(int argc, char **argv)
{
    AUTO(option_defaults_deinit) struct option_defaults defaults = {0};
    AUTO(stat_command_deinit)
    struct stat_command stat = {.environment = terminal_environment(), .repeats = 1, .fd = -1};
    const struct option_group groups[] = {
        {"Whom and when", target_option_specs, &stat.target},
        {NULL, time_options, &stat},
        {"What", event_option_specs, &stat.events},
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
                                              "json field-separator", "repeat interval-print",
                                              "no-aggr per-core per-socket per-node", NULL},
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
    for (uint64_t i = 0; i < stat.repeats && !stat.measurement.was_interrupted; i++) {
        TRY(measurement_take(&stat.measurement));
        exit_status = exit_status ? exit_status : stat.measurement.exit_status;
    }
    if (!stat.measurement.interval_ns)
        TRY(print_total(&stat));
    return error_of_status(exit_status);
}
