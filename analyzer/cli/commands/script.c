#include "analyzer/cli/commands/commands.h"

#include "analyzer/cli/commands/reading.h"
#include "analyzer/cli/views/script.h"
#include "analyzer/cli/views/script_data.h"
#include "analyzer/export/info.h"
#include "common/cli/command_line.h"

struct command_options {
    struct script_options view;
    bool with_info, only_info, as_json, as_csv;
};

#define FIELD(name) offsetof(struct command_options, view.name)

static const struct option_spec specs[] = {
    {"fields", 'F', OPTION_CALL, "FIELDS",
     "print these, or with + and - change the usual ones:\ncomm pid tid cpu time period event "
     "trace addr ip\nsym symoff dso srcline brstack brstacksym data_src\nweight phys_addr",
     FIELD(fields), script_parse_fields},
    {"ns", 0, OPTION_FLAG, NULL, "print times in nanoseconds", FIELD(in_nanoseconds), NULL},
    {"hide-call-graph", 'G', OPTION_FLAG, NULL, "print one line for each sample, without its stack",
     FIELD(hide_stacks), NULL},
    {"show-task-events", 0, OPTION_FLAG, NULL, "also print forks, execs, renames and exits",
     FIELD(show_tasks), NULL},
    {"show-mmap-events", 0, OPTION_FLAG, NULL, "also print maps", FIELD(show_maps), NULL},
    {"show-lost-events", 0, OPTION_FLAG, NULL, "also print losses and throttling",
     FIELD(show_losses), NULL},
    {"show-switch-events", 0, OPTION_FLAG, NULL, "also print context switches",
     FIELD(show_switches), NULL},
    {"header", 0, OPTION_FLAG, NULL, "first print what 'dotperf info' does, as # comments",
     offsetof(struct command_options, with_info), NULL},
    {"header-only", 0, OPTION_FLAG, NULL, "print only that",
     offsetof(struct command_options, only_info), NULL},
    {"json", 0, OPTION_FLAG, NULL, "print a JSON object for each sample, one on a line",
     offsetof(struct command_options, as_json), NULL},
    {"csv", 0, OPTION_FLAG, NULL, "print a row of CSV for each sample",
     offsetof(struct command_options, as_csv), NULL},
    {0},
};

static struct error *check(const void *argument)
{
    const struct command_options *options = argument;
    const struct field_choice *fields = &options->view.fields;
    const char *form = options->as_json ? "--json" : "--csv";
    if (!options->as_json && !options->as_csv)
        return NULL;
    if (options->as_json && options->as_csv)
        return error_usage("--json and --csv are two output forms; give one of them");
    if (fields->replaces || fields->removed || (fields->added & ~(uint32_t)FIELD_SRCLINE))
        return error_usage("%s has fixed fields; of -F, it takes only +srcline", form);
    if (options->with_info || options->only_info)
        return error_usage("%s has no comments for a header; use 'dotperf info --json'", form);
    return script_side_types(&options->view)
               ? error_usage("%s has only samples; leave out the --show options", form)
               : NULL;
}

static struct error *print_data(struct reading *reading, const struct command_options *options)
{
    const struct script_data_options data = {options->as_csv, options->view.hide_stacks,
                                             options->view.fields.added & FIELD_SRCLINE};
    TRY(reading_run(reading, script_data_details(&data, &reading->session)));
    struct output *output = reading_output(reading);
    TRY(script_data_print(&reading->session, &reading->profile, &data, output));
    return output_close(output);
}

struct error *command_script(int argc, char **argv)
{
    struct command_options options = {0};
    const struct command_line line = {
        .command = "dotperf script",
        .description = "Prints every sample in time order, in the text form of 'perf script'.",
        .examples = "  dotperf script | less\n"
                    "  dotperf script -F comm,pid,time,ip,sym --ns --show-mmap-events\n"
                    "  dotperf script --json | jq -r .symbol\n",
        .alternatives =
            (const char *const[]){"json csv fields", "json csv header", "json csv header-only",
                                  "json csv show-task-events", "json csv show-mmap-events",
                                  "json csv show-lost-events", "json csv show-switch-events", NULL},
    };
    AUTO(reading_deinit) struct reading reading = {.check_options = check};
    TRY(reading_begin(&reading, line, (struct option_group){"Script", specs, &options}, argc,
                      argv));
    if (reading.is_done)
        return NULL;
    if (options.as_json || options.as_csv)
        return print_data(&reading, &options);
    TRY(reading_run(&reading, script_details(&options.view, &reading.session)));
    struct output *output = reading_output(&reading);
    if (options.with_info || options.only_info)
        info_add_comments(&reading.profile, &reading.session.recording, &output->text);
    if (!options.only_info)
        TRY(script_print(&reading.session, &reading.profile, &options.view, output));
    return output_close(output);
}
