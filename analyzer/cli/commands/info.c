#include "analyzer/cli/commands/commands.h"

#include "analyzer/cli/commands/reading.h"
#include "analyzer/export/info.h"
#include "analyzer/input/folder.h"
#include "common/cli/command_line.h"

static const struct option_spec specs[] = {
    {"json", 0, OPTION_FLAG, NULL, "print JSON", 0, NULL},
    {0},
};

/* Each part of a folder is described by itself, in `text` or else in `parts`. */
static struct error *describe_parts(struct reading *reading, struct buf *text, json_t *parts)
{
    struct input_request part = {0};
    for (const struct input_request *next = recording_next_part(&reading->session.recording);
         next;) {
        AUTO(session_deinit) struct session session = {0};
        AUTO(profile_deinit) struct profile profile = {0};
        TRY(reading_open_part(reading, &session, 0, next));
        TRY(profile_build(&profile, &session, info_details(&reading->options)));
        warnings_add_all(&reading->profile.warnings, &profile.warnings);
        if (text) {
            buf_add_char(text, '\n');
            info_add_text(&profile, &session.recording, text);
        } else {
            json_array_append_new(parts, info_to_json(&profile, &session.recording));
        }
        if (!recording_next_part(&session.recording))
            break;
        part = *recording_next_part(&session.recording);
        next = &part;
    }
    return NULL;
}

struct error *command_info(int argc, char **argv)
{
    bool as_json = false;
    const struct command_line line = {
        .command = "dotperf info",
        .description = "Tells what was recorded, where and when, and how far to trust it.",
        .examples = "  dotperf info\n"
                    "  dotperf info -i .perf.old --json | jq .lost\n",
    };
    AUTO(reading_deinit) struct reading reading = {.takes_parts = true, .takes_counted = true};
    TRY(reading_begin(&reading, line, (struct option_group){"Info", specs, &as_json}, argc, argv));
    if (reading.is_done)
        return NULL;
    TRY(reading_run(&reading, info_details(&reading.options)));
    AUTO(buf_deinit) struct buf text = {0};
    AUTO_JSON json_t *parts = json_array();
    if (as_json)
        json_array_append_new(parts, info_to_json(&reading.profile, &reading.session.recording));
    else
        info_add_text(&reading.profile, &reading.session.recording, &text);
    TRY(describe_parts(&reading, as_json ? NULL : &text, parts));
    if (as_json)
        info_add_json_of_parts(parts, &text);
    struct output *output = reading_output(&reading);
    buf_add(&output->text, text.data, text.size);
    return output_close(output);
}
