#include "analyzer/cli/commands/commands.h"

#include "analyzer/cli/commands/reading.h"
#include "analyzer/cli/views/info.h"
#include "analyzer/cli/views/script.h"
#include "common/cli/command_line.h"

struct command_options {
    struct script_options view;
    bool with_info, only_info;
};

#define FIELD(name) offsetof(struct command_options, view.name)

static const struct option_spec specs[] = {
    {"fields", 'F', OPTION_CALL, "FIELDS",
     "print these, or with + and - change the usual ones:\ncomm pid tid cpu time period event "
     "trace addr ip\nsym symoff dso srcline",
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
    {0},
};

struct error *command_script(int argc, char **argv)
{
    struct command_options options = {0};
    const struct command_line line = {
        .command = "dotperf script",
        .description = "Prints every sample in time order, in the text form of 'perf script'.",
        .examples = "  dotperf script | less\n"
                    "  dotperf script -F comm,pid,time,ip,sym --ns --show-mmap-events\n",
    };
    AUTO(reading_deinit) struct reading reading = {0};
    TRY(reading_begin(&reading, line, (struct option_group){"Script", specs, &options}, argc,
                      argv));
    if (reading.is_done)
        return NULL;
    TRY(analysis_run(&reading.analysis, script_details(&options.view, &reading.analysis)));
    struct output *output = reading_output(&reading);
    if (options.with_info || options.only_info)
        info_print_comments(&reading.analysis, output);
    if (!options.only_info)
        TRY(script_print(&reading.analysis, &options.view, output));
    return output_close(output);
}
