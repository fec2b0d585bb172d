/* `dotperf record` is the recorder, with the user's defaults and with probes by name. */
#include "analyzer/cli/commands/commands.h"

#include "analyzer/cli/commands/config.h"
#include "analyzer/cli/commands/sibling.h"
#include "recorder/cli/command.h"

#include <sys/prctl.h>

/* What the recording keeps as its command line: the recorder's path, the defaults, the arguments.
 */
static void describe(const struct option_defaults *defaults, char **argv, string_vec *words)
{
    vec_push(words, sibling_path());
    VEC_EACH (setting, defaults)
        vec_push(words, must_asprintf("--default:%s=%s", setting->name, setting->value));
    while (*++argv)
        vec_push(words, must_strdup(*argv));
    vec_push(words, NULL);
}

struct error *command_record(int argc, char **argv)
{
    out_of_memory_exits_with(EXIT_OWN_FAILURE);
    const struct environment environment = terminal_environment();
    AUTO(applied_options_deinit) struct applied_options applied = {0};
    AUTO(option_defaults_deinit) struct option_defaults defaults = {0};
    AUTO(string_vec_deinit) string_vec words = {0}, handed_over = {0};
    AUTO(record_options_deinit)
    struct record_options options = record_options_initial(&environment);
    TRY(config_read(argv[0], &defaults));
    TRY(record_options_parse(&options, &defaults, &applied, argc, argv));
    if (options.is_done)
        return NULL;
    describe(&defaults, argv, &words);
    options.argv = words.items;
    TRY(settle_or_hand_over(&options, &applied, &handed_over));
    if (handed_over.count)
        return sibling_become(&handed_over);
    prctl(PR_SET_NAME, RECORDER_NAME);
    int status = 0;
    struct error *error = record_as_command(&options, &status);
    if (!error)
        return error_of_status(status);
    error->exit_status = status;
    return error;
}
