/* `dotperf record` is the recorder, with the user's defaults and with probes by name. */
#include "analyzer/cli/commands/commands.h"

#include "analyzer/cli/commands/config.h"
#include "analyzer/probes/finder.h"
#include "common/cli/command_line.h"
#include "common/text.h"
#include "recorder/session.h"

#include <sys/prctl.h>

/* What the recording keeps as its command line: the recorder's path, the defaults, the arguments.
 */
static void describe(const struct option_defaults *defaults, char **argv, string_vec *words)
{
    AUTO_FREE char *self = realpath("/proc/self/exe", NULL);
    vec_push(words, must_asprintf("%.*s" RECORDER_NAME, self ? (int)(path_base(self) - self) : 0,
                                  self ? self : ""));
    VEC_EACH (setting, defaults)
        vec_push(words, must_asprintf("--default:%s=%s", setting->name, setting->value));
    while (*++argv)
        vec_push(words, must_strdup(*argv));
    vec_push(words, NULL);
}

struct error *command_record(int argc, char **argv)
{
    AUTO(option_defaults_deinit) struct option_defaults defaults = {0};
    AUTO(string_vec_deinit) string_vec words = {0};
    AUTO(record_options_deinit) struct record_options options = record_options_initial();
    TRY(config_read(argv[0], &defaults));
    TRY(record_options_parse(&options, &defaults, argc, argv));
    if (options.is_done)
        return NULL;
    describe(&defaults, argv, &words);
    options.argv = words.items;
    TRY(record_options_settle(&options, probe_find));
    prctl(PR_SET_NAME, RECORDER_NAME);
    int status = 0;
    struct error *error = session_run(&options, &status);
    if (!error)
        return error_of_status(status);
    error->exit_status = status;
    return error;
}
