#include "analyzer/cli/commands/reading.h"

#include "analyzer/cli/commands/config.h"
#include "common/cli/command_line.h"
#include "common/file.h"
#include "common/text.h"
#include "common/units.h"
#include "format/layout.h"

#include <libgen.h>

struct error *reading_parse_percent(void *field, const char *value)
{
    return parse_percent(value, field)
               ? NULL
               : error_usage("'%s' is not a percentage from 0 to 100", value);
}

static struct error *parse_input(void *field, const char *value)
{
    vec_push(&((struct reading *)field)->inputs, value);
    return *value ? NULL : error_usage("the value is empty");
}

static struct error *parse_debug_dir(void *field, const char *value)
{
    vec_push((string_vec *)field, must_strdup(value));
    return NULL;
}

static struct error *parse_color(void *field, const char *value)
{
    enum choice *choice = field;
    if (!value || !strcmp(value, "always"))
        *choice = CHOICE_YES;
    else if (!strcmp(value, "never"))
        *choice = CHOICE_NO;
    else if (!strcmp(value, "auto"))
        *choice = CHOICE_DEFAULT;
    else
        return error_usage("'%s' is not always, never or auto", value);
    return NULL;
}

#define FIELD(name) offsetof(struct reading, name)

static const struct option_spec input_options[] = {
    {"input", 'i', OPTION_CALL, "PATH",
     "a directory, archive, stream or perf.data, or - for stdin\n(default: .perf, or else "
     "perf.data)",
     0, parse_input},
    {"jobs", 'j', OPTION_NUMBER, "THREADS", "threads to use (default: one for each CPU)",
     FIELD(options.threads), NULL},
    {"force", 'f', OPTION_IGNORED, NULL, "no-op: any file that you may read is read", 0, NULL},
    {0},
};

static const struct option_spec symbol_options[] = {
    {"symfs", 0, OPTION_STRING, "DIR", "look for the recorded paths under this root",
     FIELD(options.symbols.symfs), NULL},
    {"debug-dir", 0, OPTION_CALL, "DIR", "look for objects and debug files here, by build-id",
     FIELD(options.symbols.debug_dirs), parse_debug_dir},
    {"kallsyms", 0, OPTION_STRING, "FILE", "kernel symbols, in place of the recorded ones",
     FIELD(options.symbols.kallsyms), NULL},
    {0},
};

static const struct option_spec output_options[] = {
    {"inline", 0, OPTION_SWITCH, NULL, "inlined functions in stacks (default: yes)",
     FIELD(options.inlined), NULL},
    {"full-source-path", 0, OPTION_FLAG, NULL, "whole paths in source lines",
     FIELD(options.full_source_paths), NULL},
    {"pager", 0, OPTION_SWITCH, NULL, "page on a terminal (default: yes)",
     FIELD(output_options.pager), NULL},
    {"color", 0, OPTION_OPTIONAL, "WHEN", "always, never or auto (the default)",
     FIELD(output_options.color), parse_color},
    {"stdio-color", 0, OPTION_OPTIONAL, "WHEN", NULL, FIELD(output_options.color), parse_color},
    {0},
};

static const struct option_spec filter_options[] = {
    {"pid", 0, OPTION_PIDS, "LIST", "only these processes", FIELD(options.filter.pids), NULL},
    {"tid", 0, OPTION_PIDS, "LIST", "only these threads", FIELD(options.filter.tids), NULL},
    {"comms", 'c', OPTION_LIST, "LIST", "only threads with these names",
     FIELD(options.filter.comms), NULL},
    {"dsos", 'd', OPTION_LIST, "LIST", "only samples in these objects, by name or path",
     FIELD(options.filter.dsos), NULL},
    {"symbols", 'S', OPTION_LIST, "LIST", "only samples in these functions",
     FIELD(options.filter.symbols), NULL},
    {"cpu", 'C', OPTION_CPUS, "LIST", "only these CPUs", FIELD(options.filter.cpus), NULL},
    {"time", 0, OPTION_CALL, "RANGE", "only START,STOP in seconds, or shares: 0%-10%, 10%/2",
     FIELD(options.filter), filter_parse_time},
    {"event", 'e', OPTION_LIST, "LIST", "only these events", FIELD(options.filter.events), NULL},
    {0},
};

struct error *reading_parse(struct reading *reading, struct command_line line,
                            struct option_group own, int argc, char **argv)
{
    const struct option_group groups[] = {own,
                                          {"Input", input_options, reading},
                                          {"Symbols", symbol_options, reading},
                                          {"Output", output_options, reading},
                                          {"Filters", filter_options, reading}};
    line.groups = groups;
    line.group_count = reading->takes == TAKES_INPUT_ONLY ? 2
                       : reading->takes == TAKES_SYMBOLS  ? 3
                                                          : ARRAY_SIZE(groups);
    line.permutes = true;
    TRY(config_parse(&reading->defaults, &line, argc, argv));
    reading->is_done = line.showed_help;
    reading->operands = line.rest;
    if (!reading->is_done && reading->inputs.count > 1 && !reading->merges)
        return error_usage(
            "'%s' reads one recording; report, fold, flame and export to pprof take several -i",
            line.command);
    return reading->check_options && !reading->is_done ? reading->check_options(own.target) : NULL;
}

static struct error *open_input(struct reading *reading, struct analysis *analysis, size_t index)
{
    reading->options.input = index < reading->inputs.count ? reading->inputs.items[index] : NULL;
    TRY(analysis_open(analysis, &reading->options));
    struct error *error = reading->takes == TAKES_INPUT_ONLY ? NULL : analysis_model(analysis);
    return reading->inputs.count > 1 ? error_context(error, "%s", reading->options.input) : error;
}

/* A recording's folder changes last when its summary is written. */
static bool perf_data_is_newer(void)
{
    struct stat ours, theirs;
    return stat(DEFAULT_RECORDING, &ours) == 0 && stat(FILE_PERF_DATA, &theirs) == 0 &&
           timespec_ns(theirs.st_mtim) > timespec_ns(ours.st_mtim);
}

struct error *reading_open(struct reading *reading)
{
    struct error *error = open_input(reading, &reading->analysis, 0);
    if ((reading->inputs.count && !reading->has_default_input) || !perf_data_is_newer())
        return error;
    const char *advice =
        reading->has_default_input ? "name both recordings" : "give -i " FILE_PERF_DATA;
    if (!error)
        warn(&reading->analysis.recording.warnings, "perf-data-newer",
             "this is " DEFAULT_RECORDING ", but " FILE_PERF_DATA " is newer; to read that, %s",
             advice);
    return error_advise(error, "to read the newer " FILE_PERF_DATA ", %s", advice);
}

struct error *reading_begin(struct reading *reading, struct command_line line,
                            struct option_group own, int argc, char **argv)
{
    TRY(reading_parse(reading, line, own, argc, argv));
    return reading->is_done ? NULL : reading_open(reading);
}

struct error *reading_run(struct reading *reading, uint32_t details)
{
    TRY(analysis_run(&reading->analysis, details));
    for (size_t i = 1; i < reading->inputs.count; i++) {
        AUTO(analysis_deinit) struct analysis other = {0};
        TRY(open_input(reading, &other, i));
        TRY(analysis_run(&other, details));
        analysis_absorb(&reading->analysis, &other);
    }
    return NULL;
}

struct output *reading_output(struct reading *reading)
{
    output_open(&reading->output, &reading->output_options, &reading->analysis.recording.warnings);
    return &reading->output;
}

struct error *reading_open_destination(const struct reading *reading,
                                       struct destination *destination, const char *name,
                                       bool is_binary)
{
    AUTO_FREE char *copy = must_strdup(name);
    AUTO_FREE char *output = realpath(name, NULL), *folder = realpath(dirname(copy), NULL);
    const char *place = output ? output : folder;
    for (size_t i = 0; i == 0 || i < reading->inputs.count; i++) {
        AUTO_FREE char *input =
            realpath(i ? reading->inputs.items[i] : reading->analysis.recording.name, NULL);
        if (input && place && strcmp(name, "-") != 0 && text_starts_with(place, input) &&
            strchr("/", place[strlen(input)]))
            return error_usage(
                "%s is the recording that is being read, or inside it; choose another -o", name);
    }
    return destination_open(destination, name, is_binary);
}

void reading_deinit(struct reading *reading)
{
    error_free(output_close(&reading->output));
#ifndef SANITIZED
    /* The process is about to end, which frees the model's many nodes at no cost. */
    reading->analysis.machine = (struct machine){0};
#endif
    analysis_deinit(&reading->analysis);
    read_options_deinit(&reading->options);
    vec_deinit(&reading->inputs);
    option_defaults_deinit(&reading->defaults);
}
