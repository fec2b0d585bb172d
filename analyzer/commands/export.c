#include "analyzer/commands/commands.h"

#include "analyzer/commands/reading.h"
#include "analyzer/views/perf_export.h"

struct export_options {
    const char *output;
    bool has_format;
};

static struct error *parse_format(void *field, const char *value)
{
    *(bool *)field = true;
    return strcmp(value, "perf") != 0 ? error_usage("'%s' is not supported; use perf", value)
                                      : NULL;
}

static const struct option_spec specs[] = {
    {"format", 0, OPTION_CALL, "perf", "perf.data, for perf, samply and others",
     offsetof(struct export_options, has_format), parse_format},
    {"output", 'o', OPTION_STRING, "FILE", "where to write; - gives perf's pipe form on stdout",
     offsetof(struct export_options, output), NULL},
    {0},
};

static struct error *check(const void *argument)
{
    const struct export_options *options = argument;
    return options->has_format && options->output
               ? NULL
               : error_usage(
                     "give a format and a file, as in 'dotperf export --format perf -o perf.data'");
}

struct error *command_export(int argc, char **argv)
{
    struct export_options options = {0};
    const struct command_line line = {
        .command = "dotperf export",
        .description =
            "Writes a recording, or the samples of it that pass the filters, for other tools.",
        .examples = "  dotperf export --format perf -o perf.data\n"
                    "  dotperf export --format perf -o - --comms nginx | perf script -i -\n",
    };
    AUTO(reading_deinit) struct reading reading = {.check_options = check};
    TRY(reading_begin(&reading, line, (struct option_group){"Export", specs, &options}, argc,
                      argv));
    if (reading.is_done)
        return NULL;
    struct analysis *analysis = &reading.analysis;
    AUTO(destination_close) struct destination destination = {0};
    TRY(reading_open_destination(&reading, &destination, options.output, true));
    TRY(analysis_run(analysis, perf_export_details(&analysis->recording)));
    if (recording_has_field(&analysis->recording, PERF_SAMPLE_BRANCH_STACK | PERF_SAMPLE_WEIGHT |
                                                      PERF_SAMPLE_WEIGHT_STRUCT |
                                                      PERF_SAMPLE_DATA_SRC | PERF_SAMPLE_REGS_INTR))
        warn(&analysis->recording.warnings, "fields-left-out",
             "branch stacks, weights, data sources and interrupt registers are not exported; keep "
             "the original for those");
    print_warnings(&analysis->recording.warnings);
    TRY(perf_export(analysis, &destination));
    return destination_commit(&destination);
}
