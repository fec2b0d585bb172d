#include "analyzer/commands/commands.h"

#include "analyzer/commands/reading.h"
#include "analyzer/export/perf_export.h"
#include "analyzer/export/pprof.h"

struct export_options {
    const char *output;
    enum export_format { FORMAT_NONE, FORMAT_PERF, FORMAT_PPROF } format;
};

static struct error *parse_format(void *field, const char *value)
{
    enum export_format *format = field;
    *format = !strcmp(value, "perf")    ? FORMAT_PERF
              : !strcmp(value, "pprof") ? FORMAT_PPROF
                                        : FORMAT_NONE;
    return *format ? NULL : error_usage("'%s' is not supported; use perf or pprof", value);
}

static const struct option_spec specs[] = {
    {"format", 0, OPTION_CALL, "perf|pprof",
     "perf.data, for perf and samply; or a profile for pprof,\nPyroscope and Parca",
     offsetof(struct export_options, format), parse_format},
    {"output", 'o', OPTION_STRING, "FILE", "where to write, or - for stdout",
     offsetof(struct export_options, output), NULL},
    {0},
};

static struct error *check(const void *argument)
{
    const struct export_options *options = argument;
    return options->format && options->output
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
                    "  dotperf export --format perf -o - --comms nginx | perf script -i -\n"
                    "  dotperf export --format pprof -i web1.tar -i web2.tar -o fleet.pb.gz\n",
    };
    AUTO(reading_deinit) struct reading reading = {.check_options = check, .merges = true};
    TRY(reading_begin(&reading, line, (struct option_group){"Export", specs, &options}, argc,
                      argv));
    if (reading.is_done)
        return NULL;
    struct analysis *analysis = &reading.analysis;
    AUTO(destination_close) struct destination destination = {0};
    TRY(reading_open_destination(&reading, &destination, options.output, true));
    if (options.format == FORMAT_PPROF) {
        reading.options.full_source_paths = true;
        TRY(reading_run(&reading, PPROF_DETAILS));
        print_warnings(&analysis->recording.warnings);
        TRY(pprof_export(analysis, &destination));
        return destination_commit(&destination);
    }
    if (reading.inputs.count > 1)
        return error_usage("a perf.data holds one machine; give one -i, or use --format pprof");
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
