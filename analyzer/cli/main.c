/* dotperf: finds the command, and turns its result into an exit status. */
#include "analyzer/cli/commands/commands.h"
#include "common/cli/terminal.h"
#include "common/file.h"
#include "common/json.h"
#include "common/suggest.h"
#include "common/version.h"
#include "recorder/cli/command.h"

#include <signal.h>
#include <stdio.h>
#include <unistd.h>

const int exit_status_failure = 1;

static void print_help(FILE *to)
{
    fputs("Usage: dotperf COMMAND [options]\n\nA sampling profiler for Linux.\n\nCommands:\n", to);
    for (const struct command *command = command_table; command->name; command++)
        fprintf(to, "  %-9s %s\n", command->name, command->summary);
    fputs("\n'dotperf COMMAND --help' lists a command's options, and 'dotperf --version' the "
          "version.\n"
          "\nExamples:\n  dotperf record -g -- make -j8\n  dotperf report\n",
          to);
}

static int run(int argc, char **argv)
{
    AUTO(string_vec_deinit) string_vec names = {0};
    commands_list(&names);
    const struct command *command = command_table;
    while (command->name && strcmp(argv[0], command->name) != 0)
        command++;
    if (!command->name)
        return error_report(error_suggest(error_usage("unknown command '%s'", argv[0]), argv[0],
                                          &names, "see 'dotperf --help'"));
    struct error *error = command->run(argc, argv);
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
        return run(argc - 1, argv + 1);
    char help[] = "--help";
    if (argc > 2)
        return run(2, (char *[]){argv[2], help, NULL});
    print_help(stdout);
    return 0;
}

/* Debug files are mapped, which is faster than the copies that the library makes. */
static void explain_bus_error(int signal_number)
{
    (void)signal_number;
    static const char message[] =
        "dotperf: a debug file shrank while it was being read; try again\n";
    write_fully(STDERR_FILENO, message, sizeof(message) - 1);
    _exit(exit_status_failure);
}

int main(int argc, char **argv)
{
    json_setup();
    sigaction(SIGBUS, &(struct sigaction){.sa_handler = explain_bus_error}, NULL);
    int status = dispatch(argc, argv);
    return status || (fflush(stdout) == 0 && !ferror(stdout))
               ? status
               : error_report(error_errno("cannot write the output"));
}
