#include "analyzer/cli/commands/commands.h"

#include "analyzer/cli/commands/reading.h"
#include "analyzer/cli/views/info.h"
#include "common/cli/command_line.h"

static const struct option_spec specs[] = {
    {"json", 0, OPTION_FLAG, NULL, "print JSON", 0, NULL},
    {0},
};

struct error *command_info(int argc, char **argv)
{
    bool as_json = false;
    const struct command_line line = {
        .command = "dotperf info",
        .description = "Tells what was recorded, where and when, and how far to trust it.",
        .examples = "  dotperf info\n"
                    "  dotperf info -i .perf.old --json | jq .lost\n",
    };
    AUTO(reading_deinit) struct reading reading = {0};
    TRY(reading_begin(&reading, line, (struct option_group){"Info", specs, &as_json}, argc, argv));
    if (reading.is_done)
        return NULL;
    TRY(analysis_run(&reading.analysis,
                     DETAIL_CALLERS |
                         (reading.options.inlined == CHOICE_YES ? 0 : DETAIL_NO_INLINED)));
    struct output *output = reading_output(&reading);
    (as_json ? info_print_json : info_print_text)(&reading.analysis, output);
    return output_close(output);
}
