#include "analyzer/cli/commands/commands.h"

#include "analyzer/cli/commands/reading.h"
#include "analyzer/export/report_json.h"
#include "analyzer/input/verify.h"
#include "common/cli/command_line.h"
#include "common/text.h"

static const struct option_spec specs[] = {
    {"json", 0, OPTION_FLAG, NULL, "print JSON", 0, NULL},
    {0},
};

struct error *command_verify(int argc, char **argv)
{
    bool as_json = false;
    const struct command_line line = {
        .command = "dotperf verify",
        .description = "Checks a recording's sizes and records, and an archive's checksums too.\n"
                       "The exit status is 1 unless it is whole.",
        .examples = "  dotperf verify -i run.tar && rm -r .perf\n",
    };
    AUTO(reading_deinit) struct reading reading = {.takes = TAKES_INPUT_ONLY, .takes_parts = true};
    TRY(reading_begin(&reading, line, (struct option_group){"Verify", specs, &as_json}, argc,
                      argv));
    if (reading.is_done)
        return NULL;
    struct recording *recording = &reading.session.recording;
    TRY(recording_verify(recording));
    reading.output_options.pager = CHOICE_NO;
    struct output *output = reading_output(&reading);
    if (as_json) {
        AUTO_JSON json_t *root = json_pack("{sb so}", "complete", recording->is_complete,
                                           "warnings", warnings_to_json(&recording->warnings));
        json_add_text(&output->text, root, JSON_INDENT(1));
        buf_add_char(&output->text, '\n');
    } else if (recording->is_complete) {
        text_add_inert(&output->text, recording->name, "");
        buf_add_string(&output->text, " is whole\n");
    }
    TRY(output_close(output));
    return recording->is_complete ? NULL : error_new("%s is not whole", recording->name);
}
