#include "analyzer/cli/commands/commands.h"

#include "analyzer/cli/commands/reading.h"
#include "analyzer/export/info.h"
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
    AUTO(reading_deinit) struct reading reading = {.takes_counted = true};
    TRY(reading_begin(&reading, line, (struct option_group){"Info", specs, &as_json}, argc, argv));
    if (reading.is_done)
        return NULL;
    TRY(reading_run(&reading, info_details(&reading.options)));
    struct output *output = reading_output(&reading);
    (as_json ? info_add_json : info_add_text)(&reading.profile, &reading.session.recording,
                                              &output->text);
    return output_close(output);
}
