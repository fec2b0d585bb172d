/* dotperf: finds the command, and turns its result into an exit status. */
#include "analyzer/cli/commands/commands.h"
#include "common/cli/perf_omissions.h"
#include "common/cli/terminal.h"
#include "common/file.h"
#include "common/json.h"
#include "common/suggest.h"
#include "common/text.h"
#include "common/version.h"
#include "recorder/cli/command.h"

#include <signal.h>
#include <stdio.h>
#include <unistd.h>

const int exit_status_failure = 1;

/* perf takes "lat" for "latency". */
enum { SHORTEST_SUBCOMMAND = 3 };

static void print_commands(FILE *to, const struct command *table)
{
    fputs("\nCommands:\n", to);
    for (const struct command *command = table; command->name; command++)
        fprintf(to, "  %-13s  %s\n", command->name, command->summary);
}

static void print_help(FILE *to)
{
    fputs("Usage: dotperf COMMAND [options]\n\nA sampling profiler for Linux.\n", to);
    print_commands(to, command_table);
    fputs("\n'dotperf COMMAND --help' lists a command's options, and 'dotperf --version' the "
          "version.\n"
          "\nExamples:\n  dotperf run -- make -j8\n  dotperf record -g -- make -j8\n  dotperf "
          "report\n",
          to);
}

static int explain_subcommands(const struct command *command, const char *word)
{
    if (word && (!strcmp(word, "--help") || !strcmp(word, "-h"))) {
        printf("Usage: dotperf %s COMMAND [options]\n\nCommands that %s.\n", command->name,
               command->summary);
        print_commands(stdout, command->subcommands);
        printf("\nExamples:\n%s", command->examples);
        return 0;
    }
    AUTO_FREE char *whole = must_asprintf("dotperf %s", command->name);
    const char *advice = word ? perf_omission_advice(whole, word) : NULL;
    if (advice)
        return error_report(
            error_usage("perf's '%s %s' is left out; %s", command->name, word, advice));
    AUTO(buf_deinit) struct buf names = {0};
    for (const struct command *sub = command->subcommands; sub->name; sub++)
        buf_printf(&names, "%s%s", !names.size ? "" : sub[1].name ? ", " : " or ", sub->name);
    return error_report(error_usage("after '%s' comes %s; see 'dotperf %s --help'", command->name,
                                    buf_string(&names), command->name));
}

/* Moves its word to argv[1]. Options may come before that, unless it could be a workload's. */
static const struct command *take_subcommand(const struct command *command, int argc, char **argv)
{
    for (int i = 1; command->subcommands && i < argc && (i == 1 || !command->run); i++) {
        char *word = argv[i];
        for (const struct command *sub = command->subcommands; sub->name; sub++) {
            if (strlen(word) < SHORTEST_SUBCOMMAND || !text_starts_with(sub->name, word) ||
                !strcmp(argv[i - 1], "-i"))
                continue;
            memmove(argv + 2, argv + 1, (size_t)(i - 1) * sizeof(*argv));
            argv[1] = word;
            return sub;
        }
        if (i == 1 && *word != '-')
            break;
    }
    return NULL;
}

static int run_command(const struct command *command, int argc, char **argv)
{
    struct error *error = command->run(argc, argv);
    bool is_own = error && error->exit_status == 0;
    int status = error ? error_report(error) : 0;
    return is_own && status == exit_status_failure && command->runs_workload ? EXIT_OWN_FAILURE
                                                                             : status;
}

static int run(int argc, char **argv)
{
    AUTO(string_vec_deinit) string_vec names = {0};
    const struct command *command = command_table;
    for (; command->name && strcmp(argv[0], command->name) != 0; command++)
        vec_push(&names, must_strdup(command->name));
    const char *advice = command->name ? NULL : perf_omission_advice("dotperf", argv[0]);
    if (advice)
        return error_report(error_usage("perf's '%s' is left out; %s", argv[0], advice));
    if (!command->name)
        return error_report(error_suggest(error_usage("unknown command '%s'", argv[0]), argv[0],
                                          &names, "see 'dotperf --help'"));
    const struct command *sub = take_subcommand(command, argc, argv);
    if (!sub)
        return command->run ? run_command(command, argc, argv)
                            : explain_subcommands(command, argv[1]);
    AUTO_FREE char *name = must_asprintf("%s %s", command->name, sub->name);
    argv[1] = name;
    return run_command(sub, argc - 1, argv + 1);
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
    if (argc > 3)
        return run(3, (char *[]){argv[2], argv[3], help, NULL});
    if (argc > 2 && *argv[2] != '-')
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
