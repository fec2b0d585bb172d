/* dotperf: the front door, and every command but the recorder itself. */
#include "analyzer/commands/commands.h"
#include "analyzer/commands/config.h"
#include "analyzer/probes/arguments.h"
#include "analyzer/symbols/elf_file.h"
#include "common/json.h"
#include "common/suggest.h"
#include "common/version.h"

#include <stdio.h>

const int exit_status_failure = 1;

/* For a command that passes on a workload's status, and so cannot use 1 for itself. */
enum { EXIT_OWN_FAILURE = 125 };

static const struct command {
    const char *name, *summary;
    struct error *(*run)(int argc, char **argv);
    bool opens_events, runs_workload;
} commands[] = {
    {"record", "sample a command, running tasks or the whole machine", command_record, true, true},
    {"report", "show where the samples fell", command_report, false, false},
    {"script", "print every sample in time order", command_script, false, false},
    {"fold", "print folded stacks, for flame graphs", command_fold, false, false},
    {"flame", "draw a flame graph", command_flame, false, false},
    {"html", "write one page with a heat map, flame graph and table", command_html, false, false},
    {"diff", "show what got slower between two recordings", command_diff, false, false},
    {"annotate", "show a function's hot lines and instructions", command_annotate, false, false},
    {"top", "show a live profile", command_top, true, false},
    {"stat", "count events", command_stat, true, true},
    {"list", "list the events that can be opened here", command_list, false, false},
    {"probe", "list the functions and lines that can be probed", command_probe, false, false},
    {"info", "tell what was recorded, and how far to trust it", command_info, false, false},
    {"verify", "check that a recording or archive is whole", command_verify, false, false},
    {"archive", "pack a recording and its binaries into one file", command_archive, false, false},
    {"export", "write a recording as perf.data, or for pprof", command_export, false, false},
};

static void print_help(FILE *to)
{
    fputs("Usage: dotperf COMMAND [options]\n\nA sampling profiler for Linux.\n\nCommands:\n", to);
    for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
        fprintf(to, "  %-9s %s\n", commands[i].name, commands[i].summary);
    fputs("\n'dotperf COMMAND --help' lists a command's options, and 'dotperf --version' the "
          "version.\n"
          "\nExamples:\n  dotperf record -g -- make -j8\n  dotperf report\n",
          to);
}

static struct error *run_command(const struct command *command, const string_vec *names,
                                 char **argv)
{
    AUTO(string_vec_deinit) string_vec arguments = {0};
    vec_push(&arguments, must_strdup(*argv));
    TRY(config_read(command->name, names, &arguments));
    while (*++argv)
        vec_push(&arguments, must_strdup(*argv));
    if (command->opens_events)
        TRY(probes_resolve_arguments(&arguments));
    vec_push(&arguments, NULL);
    return command->run((int)arguments.count - 1, arguments.items);
}

static int run(char **argv)
{
    AUTO(string_vec_deinit) string_vec names = {0};
    const struct command *command = NULL;
    for (size_t i = 0; i < ARRAY_SIZE(commands); i++) {
        vec_push(&names, must_strdup(commands[i].name));
        command = strcmp(argv[0], commands[i].name) ? command : &commands[i];
    }
    if (!command)
        return error_report(error_suggest(error_usage("unknown command '%s'", argv[0]), argv[0],
                                          &names, "see 'dotperf --help'"));
    struct error *error = run_command(command, &names, argv);
    bool is_own = error && error->exit_status == 0;
    int status = error ? error_report(error) : 0;
    return is_own && status == exit_status_failure && command->runs_workload ? EXIT_OWN_FAILURE
                                                                             : status;
}

static int dispatch(int argc, char **argv)
{
    if (argc < 2) {
        print_help(stderr);
        return EXIT_USAGE;
    }
    if (!strcmp(argv[1], "--version") || !strcmp(argv[1], "version")) {
        puts("dotperf " DOTPERF_VERSION);
        return 0;
    }
    if (strcmp(argv[1], "--help") != 0 && strcmp(argv[1], "-h") != 0 &&
        strcmp(argv[1], "help") != 0)
        return run(argv + 1);
    char help[] = "--help";
    if (argc > 2)
        return run((char *[]){argv[2], help, NULL});
    print_help(stdout);
    return 0;
}

int main(int argc, char **argv)
{
    json_setup();
    elf_setup();
    int status = dispatch(argc, argv);
    return status || (fflush(stdout) == 0 && !ferror(stdout))
               ? status
               : error_report(error_errno("cannot write the output"));
}
