/* `dotperf record` is the recorder, with the user's defaults and with probes by name. */
#include "analyzer/cli/commands/commands.h"

#include "analyzer/cli/commands/config.h"
#include "analyzer/cli/commands/memory_events.h"
#include "analyzer/cli/commands/sibling.h"
#include "analyzer/probes/loaded.h"
#include "analyzer/symbols/frame_pointers.h"
#include "common/file.h"
#include "common/text.h"
#include "recorder/cli/command.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <unistd.h>

enum { FIRST_LINE_BYTES = 256, MOST_INTERPRETERS = 4 };

/* NULL if there is none. */
static char *find_program(const char *name, const struct environment *environment)
{
    if (strchr(name, '/'))
        return must_strdup(name);
    AUTO(string_vec_deinit) string_vec paths = {0};
    list_on_path(name, environment, &paths);
    VEC_EACH (path, &paths)
        if (access(*path, X_OK) == 0)
            return must_strdup(*path);
    return NULL;
}

/* The program that runs a script, looking through `env`. NULL for any other file. */
static char *find_interpreter(const char *path, const struct environment *environment)
{
    struct stat status;
    char line[FIRST_LINE_BYTES] = "";
    AUTO_CLOSE int fd = file_open_regular(AT_FDCWD, path, &status);
    if (read_fully_at(fd, line, sizeof(line) - 1, 0) < 0 || !text_starts_with(line, "#!"))
        return NULL;
    line[strcspn(line, "\n")] = '\0';
    AUTO(string_vec_deinit) string_vec words = {0};
    text_split(line + 2, " \t", &words);
    VEC_EACH (word, &words)
        if (**word && **word != '-' && !strchr(*word, '=') && strcmp(path_base(*word), "env") != 0)
            return find_program(*word, environment);
    return NULL;
}

/* The report would say it too, but only once the run is over. */
static void advise_on_frame_pointers(const struct record_options *options)
{
    if (options->call_graph != CALL_GRAPH_FRAME_POINTER || !options->command || options->quiet ||
        !isatty(STDERR_FILENO))
        return;
    AUTO_FREE char *path = find_program(*options->command, options->environment);
    for (int i = 0; path && i < MOST_INTERPRETERS; i++) {
        char *interpreter = find_interpreter(path, options->environment);
        if (!interpreter)
            break;
        free(path);
        path = interpreter;
    }
    if (path && program_lacks_frame_pointers(architecture_of(NULL, USER_REGISTER_MASK), path))
        notice("warning: %s was built without frame pointers, so -g will give broken stacks in it; "
               "use --call-graph unwind",
               path_base(path));
}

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

/* `preset` is more defaults, as pairs of a name and a value. It ends with NULL. `memory` is NULL
 * except in `mem record`. */
static struct error *record_with(const char *const *preset, struct memory_request *memory, int argc,
                                 char **argv)
{
    out_of_memory_exits_with(EXIT_OWN_FAILURE);
    const struct environment environment = terminal_environment();
    AUTO(applied_options_deinit) struct applied_options applied = {0};
    AUTO(option_defaults_deinit) struct option_defaults defaults = {0};
    AUTO(string_vec_deinit) string_vec words = {0}, handed_over = {0};
    AUTO(record_options_deinit)
    struct record_options options = record_options_initial(&environment);
    for (const char *const *setting = preset; *setting; setting += 2)
        vec_push(&defaults, (struct option_default){must_strdup(setting[0]),
                                                    must_strdup(setting[1]), must_strdup(argv[0])});
    if (!memory) /* an event from there would take the place of the loads and stores */
        TRY(config_read("record", &defaults));
    if (*preset)
        TRY(config_read(argv[0], &defaults));
    const struct record_variant variant = memory_variant(memory);
    TRY(record_variant_parse(&options, memory ? &variant : NULL, &defaults, &applied, argc, argv));
    if (options.is_done)
        return NULL;
    if (memory)
        TRY(memory_add_events(memory, &options.events, &applied));
    describe(&defaults, argv, &words);
    options.argv = words.items;
    TRY(settle_or_hand_over(&options, &applied, &handed_over));
    advise_on_frame_pointers(&options);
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

struct error *command_record(int argc, char **argv)
{
    return record_with((const char *const[]){NULL}, NULL, argc, argv);
}

struct error *command_sched_record(int argc, char **argv)
{
    return record_with((const char *const[]){"sched", "yes", "all-cpus", "yes", NULL}, NULL, argc,
                       argv);
}

struct error *command_trace_record(int argc, char **argv)
{
    return record_with((const char *const[]){"syscalls", "yes", NULL}, NULL, argc, argv);
}

struct error *command_lock_record(int argc, char **argv)
{
    return record_with((const char *const[]){"locks", "yes", "call-graph", "fp", NULL}, NULL, argc,
                       argv);
}

struct error *command_mem_record(int argc, char **argv)
{
    return record_with((const char *const[]){"data", "yes", "weight", "yes", NULL},
                       &(struct memory_request){0}, argc, argv);
}
