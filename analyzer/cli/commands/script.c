#include "analyzer/cli/commands/commands.h"

#include "analyzer/cli/commands/reading.h"
#include "analyzer/cli/views/inventory.h"
#include "analyzer/cli/views/script.h"
#include "analyzer/cli/views/script_data.h"
#include "analyzer/export/info.h"
#include "common/cli/command_line.h"

struct command_options {
    struct script_options view;
    bool with_info, only_info, with_topology, as_dump, as_json, as_csv;
};

#define FIELD(name) offsetof(struct command_options, view.name)

static const struct option_spec specs[] = {
    {"fields", 'F', OPTION_CALL, "FIELDS",
     "print these, or with + and - change the usual ones:\ncomm pid tid cpu time period event "
     "trace addr ip\nsym symoff dso srcline brstack brstacksym data_src\nweight phys_addr tod misc "
     "insn insnlen; after hw: sw:\ntrace: raw: or break:, only for events of that type",
     FIELD(fields), script_parse_fields},
    {"ns", 0, OPTION_FLAG, NULL, "print times in nanoseconds", FIELD(in_nanoseconds), NULL},
    {"reltime", 0, OPTION_FLAG, NULL, "count times from the first line", FIELD(from_first), NULL},
    {"deltatime", 0, OPTION_FLAG, NULL, "count each time from the line before",
     FIELD(from_previous), NULL},
    {"max-stack", 0, OPTION_NUMBER, "FRAMES", "print only so many frames of each stack",
     FIELD(max_depth), NULL},
    {"stop-bt", 0, OPTION_LIST, "LIST", "end each stack at one of these functions",
     FIELD(last_frames), NULL},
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
    {"show-info", 'I', OPTION_FLAG, NULL, "--header, with each CPU's core, socket and node",
     offsetof(struct command_options, with_topology), NULL},
    {"verbose", 'v', OPTION_IGNORED, NULL, "no-op: addresses and whole paths are always printed", 0,
     NULL},
    {"dump-raw-trace", 'D', OPTION_FLAG, NULL, "print every record as it is stored, with its bytes",
     offsetof(struct command_options, as_dump), NULL},
    {"json", 0, OPTION_FLAG, NULL, "print a JSON object for each sample, one on a line",
     offsetof(struct command_options, as_json), NULL},
    {"csv", 0, OPTION_FLAG, NULL, "print a row of CSV for each sample",
     offsetof(struct command_options, as_csv), NULL},
    {0},
};

static struct error *check(const void *argument)
{
    const struct command_options *options = argument;
    const struct script_options *view = &options->view;
    const char *form = options->as_json ? "--json" : "--csv";
    if (view->from_first && view->from_previous)
        return error_usage(
            "--reltime and --deltatime are two ways to count time; give one of them");
    if (options->as_dump && (options->as_json || options->as_csv))
        return error_usage("-D and %s are two output forms; give one of them", form);
    if (!options->as_json && !options->as_csv)
        return NULL;
    if (options->as_json && options->as_csv)
        return error_usage("--json and --csv are two output forms; give one of them");
    for (const struct field_choice *fields = view->fields; fields < view->fields + EVENT_CLASSES;
         fields++)
        if (fields->replaces || fields->hides_events || fields->removed ||
            fields->added != view->fields->added || (fields->added & ~(uint32_t)FIELD_SRCLINE))
            return error_usage("%s has fixed fields; of -F, it takes only +srcline", form);
    if (view->from_first || view->from_previous || view->max_depth || view->last_frames.count)
        return error_usage("%s has the recorded times and whole stacks; leave out --reltime, "
                           "--deltatime, --max-stack and --stop-bt",
                           form);
    if (options->with_info || options->only_info || options->with_topology)
        return error_usage("%s has no comments for a header; use 'dotperf info --json'", form);
    return script_side_types(&options->view)
               ? error_usage("%s has only samples; leave out the --show options", form)
               : NULL;
}

static bool shapes_lines(const struct script_options *view)
{
    for (const struct field_choice *fields = view->fields; fields < view->fields + EVENT_CLASSES;
         fields++)
        if (fields->added || fields->removed || fields->hides_events)
            return true;
    return view->from_first || view->from_previous || view->hide_stacks || view->max_depth ||
           view->last_frames.count;
}

static struct error *print_data(struct reading *reading, const struct command_options *options)
{
    const struct script_data_options data = {options->as_csv, options->view.hide_stacks,
                                             options->view.fields->added & FIELD_SRCLINE};
    TRY(reading_run(reading, script_data_details(&data, &reading->session)));
    struct output *output = reading_output(reading);
    TRY(script_data_print(&reading->session, &reading->profile, &data, output));
    return output_close(output);
}

static void command_options_deinit(struct command_options *options)
{
    string_vec_deinit(&options->view.last_frames);
}

struct error *command_script(int argc, char **argv)
{
    AUTO(command_options_deinit) struct command_options options = {0};
    const struct command_line line = {
        .command = "dotperf script",
        .operands = "", /* perf takes a script's name, which gets advice */
        .description = "Prints every sample in time order, in the text form of 'perf script'.",
        .examples = "  dotperf script | less\n"
                    "  dotperf script -F comm,pid,time,ip,sym --ns --show-mmap-events\n"
                    "  dotperf script --json | jq -r .symbol\n",
        .alternatives =
            (const char *const[]){"reltime deltatime", "json csv fields", "json csv header",
                                  "json csv header-only", "json csv show-task-events",
                                  "json csv show-mmap-events", "json csv show-lost-events",
                                  "json csv show-switch-events", NULL},
    };
    AUTO(reading_deinit) struct reading reading = {.check_options = check};
    TRY(reading_parse(&reading, line, (struct option_group){"Script", specs, &options}, argc,
                      argv));
    if (reading.is_done)
        return NULL;
    if (reading.operands[0])
        return error_usage("unexpected argument '%s'; perf's scripts are left out, so use 'dotperf "
                           "flame' for a flame graph, 'dotperf fold' for folded stacks, or --json; "
                           "a recording is given with -i",
                           reading.operands[0]);
    if (options.as_dump &&
        (!filter_is_empty(&reading.options.filter) || shapes_lines(&options.view)))
        return error_usage("-D prints all records, in one form; leave out the filters, -F and the "
                           "options for times and stacks");
    TRY(reading_open(&reading));
    TRY(script_check_fields(&options.view, &reading.session.recording));
    if (options.as_json || options.as_csv)
        return print_data(&reading, &options);
    TRY(reading_run(&reading, options.as_dump ? DETAIL_SIDEBAND_SLICES
                                              : script_details(&options.view, &reading.session)));
    struct output *output = reading_output(&reading);
    if (options.with_info || options.only_info || options.with_topology)
        info_add_comments(&reading.profile, &reading.session.recording, &output->text);
    if (options.with_topology)
        inventory_add_topology(&reading.session.recording, &output->text);
    if (!options.only_info)
        TRY(options.as_dump
                ? inventory_dump(&reading.session.recording, output)
                : script_print(&reading.session, &reading.profile, &options.view, output));
    return output_close(output);
}
