#include "analyzer/cli/commands/commands.h"

#include "analyzer/cli/commands/reading.h"
#include "analyzer/export/firefox.h"
#include "analyzer/export/perf_export.h"
#include "analyzer/export/pprof.h"
#include "common/cli/command_line.h"
#include "common/text.h"
#include "common/units.h"

/* Ids keep each thread's stacks apart, so with many the profile grows with the samples. */
enum { MOST_THREADS_WITH_IDS = 2000 };

struct export_options {
    const char *output;
    enum export_format { FORMAT_NONE, FORMAT_PERF, FORMAT_PPROF, FORMAT_FIREFOX } format;
    enum choice ids;
};

static struct error *parse_format(void *field, const char *value)
{
    enum export_format *format = field;
    *format = !strcmp(value, "perf")      ? FORMAT_PERF
              : !strcmp(value, "pprof")   ? FORMAT_PPROF
              : !strcmp(value, "firefox") ? FORMAT_FIREFOX
                                          : FORMAT_NONE;
    return *format ? NULL : error_usage("'%s' is not supported; use perf, pprof or firefox", value);
}

static const struct option_spec specs[] = {
    {"format", 0, OPTION_CALL, "perf|pprof|firefox",
     "perf.data, for perf and samply; a profile for pprof,\nPyroscope and Parca; or a timeline for "
     "the Firefox\nProfiler, which is compressed if FILE ends in .gz",
     offsetof(struct export_options, format), parse_format},
    {"output", 'o', OPTION_STRING, "FILE", "where to write, or - for stdout",
     offsetof(struct export_options, output), NULL},
    {"ids", 0, OPTION_SWITCH, NULL,
     "for pprof, the labels pid and tid (default: up to\n2,000 threads)",
     offsetof(struct export_options, ids), NULL},
    {0},
};

static struct error *check(const void *argument)
{
    const struct export_options *options = argument;
    if (options->format && options->format != FORMAT_PPROF && options->ids != CHOICE_DEFAULT)
        return error_usage("%s always has pids and tids; leave out --ids and --no-ids",
                           options->format == FORMAT_PERF ? "a perf.data" : "a timeline");
    return options->format && options->output
               ? NULL
               : error_usage(
                     "give a format and a file, as in 'dotperf export --format perf -o perf.data'");
}

static struct error *export_pprof(struct reading *reading, enum choice ids,
                                  struct destination *destination)
{
    struct profile *profile = &reading->profile;
    size_t threads = reading->session.machine.tasks.count;
    bool with_ids = ids == CHOICE_DEFAULT ? threads <= MOST_THREADS_WITH_IDS : ids == CHOICE_YES;
    bool has_ids = !reading->session.recording.counted;
    if (!has_ids && ids == CHOICE_YES)
        return error_usage("folded stacks have no ids of threads; leave out --ids");
    with_ids &= has_ids;
    reading->options.full_source_paths = true;
    reading->merges_twins = true;
    TRY(reading_run(reading, PPROF_DETAILS | (with_ids ? PPROF_ID_DETAILS : 0)));
    if (has_ids && !with_ids && ids == CHOICE_DEFAULT)
        warn(&profile->warnings, "fields-left-out",
             "with %zu threads, they and their processes are labelled by name only; --ids adds pid "
             "and tid, in a much larger file",
             threads);
    print_warnings(&profile->warnings);
    TRY(pprof_export(profile, with_ids, destination));
    return destination_commit(destination);
}

static struct error *export_firefox(struct reading *reading, struct destination *destination)
{
    if (reading->inputs.count > 1)
        return error_usage("a timeline is of one machine; give one -i, or use --format pprof");
    reading->options.full_source_paths = true;
    TRY(reading_run(reading, FIREFOX_DETAILS));
    print_warnings(&reading->profile.warnings);
    uint64_t json_bytes;
    TRY(firefox_export(&reading->session, &reading->profile,
                       text_ends_with(destination->name, ".gz"), destination, &json_bytes));
    if (json_bytes >= FIREFOX_MOST_BYTES)
        notice("warning: %s of JSON is more than some browsers can open; choose less with --time, "
               "--pid or --event",
               format_size(json_bytes).text);
    return destination_commit(destination);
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
                    "  dotperf export --format pprof -i web1.tar -i web2.tar -o fleet.pb.gz\n"
                    "  dotperf export --format firefox -o profile.json.gz\n",
    };
    AUTO(reading_deinit) struct reading reading = {.check_options = check, .merges = true};
    TRY(reading_parse(&reading, line, (struct option_group){"Export", specs, &options}, argc,
                      argv));
    if (reading.is_done)
        return NULL;
    if (options.format == FORMAT_PERF && filter_hides_frames(&reading.options.filter))
        return error_usage("a perf.data has addresses and stack dumps, not functions, so --hide "
                           "and --show cannot apply; use --format pprof, or --focus and --ignore");
    reading.derive.keeps_sources = options.format == FORMAT_PERF;
    reading.merges = options.format == FORMAT_PPROF;
    TRY(reading_open(&reading));
    struct profile *profile = &reading.profile;
    AUTO(output_file_close) struct destination destination = {0};
    TRY(reading_open_destination(&reading, &destination, options.output,
                                 options.format != FORMAT_FIREFOX));
    if (options.format == FORMAT_PPROF)
        return export_pprof(&reading, options.ids, &destination);
    if (options.format == FORMAT_FIREFOX)
        return export_firefox(&reading, &destination);
    if (reading.inputs.count > 1)
        return error_usage("a perf.data holds one machine; give one -i, or use --format pprof");
    TRY(reading_run(&reading, perf_export_details(&reading.session.recording)));
    if (recording_has_field(&reading.session.recording, PERF_SAMPLE_REGS_INTR))
        warn(&profile->warnings, "fields-left-out",
             "interrupt registers are not exported; keep the original for those");
    print_warnings(&profile->warnings);
    TRY(perf_export(&reading.session, profile, &destination));
    return destination_commit(&destination);
}
