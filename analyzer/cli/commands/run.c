/* `dotperf run` records with the settings that tell most, sums up, and writes the page. */
#include "analyzer/cli/commands/commands.h"

#include "analyzer/cli/commands/config.h"
#include "analyzer/cli/commands/desktop.h"
#include "analyzer/cli/commands/findings_text.h"
#include "analyzer/live/unwinding.h"
#include "analyzer/probes/finder.h"
#include "common/text.h"
#include "recorder/cli/arguments.h"
#include "recorder/cli/command.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <unistd.h>

enum { LEAST_WIDTH = 60, USUAL_WIDTH = 100 };

struct run_options {
    const char *page;
    enum choice opens;
    bool omits_waits, omits_runtimes;
};

#define FIELD(name) offsetof(struct run_options, name)
static const struct option_spec specs[] = {
    {"html", 0, OPTION_STRING, "FILE", "where to write the page (default: profile.html)",
     FIELD(page), NULL},
    {"open", 0, OPTION_SWITCH, NULL, "show it in a browser (default: at a desktop)", FIELD(opens),
     NULL},
    {"no-sched", 0, OPTION_FLAG, NULL, "leave out --sched, which slows down frequent switches",
     FIELD(omits_waits), NULL},
    {"no-runtimes", 0, OPTION_FLAG, NULL, "leave out --runtimes", FIELD(omits_runtimes), NULL},
    {0},
};

/* Adds what the user neither chose nor ruled out. Without root, --sched falls back by itself. */
static void choose(const struct run_options *run, const struct applied_options *applied,
                   struct record_options *options)
{
    bool chose_stacks = options->call_graph;
    VEC_EACH (option, applied)
        chose_stacks |= text_starts_with(option->argument, "--call-graph=");
    if (!chose_stacks)
        options->call_graph =
            USER_REGISTER_MASK && !options->overwrite && options->clock_id != CLOCK_PERF
                ? CALL_GRAPH_UNWIND
                : CALL_GRAPH_FRAME_POINTER;
    options->runtimes = !run->omits_runtimes && (options->runtimes || options->keep != KEEP_NONE);
    const struct target *target = &options->target;
    if (run->omits_waits)
        options->sched = false;
    else if (!options->sched && !options->off_cpu && !options->overwrite && !target->cpus.count)
        *(target->pids.count && target->tids.count ? &options->off_cpu : &options->sched) = true;
}

/* Before the command runs, as it may take long. */
static struct error *check_outputs(const struct run_options *run,
                                   const struct record_options *options)
{
    if (!strcmp(run->page, "-") || !strcmp(options->output, "-"))
        return error_usage("standard output is the command's; give %s a name",
                           strcmp(run->page, "-") != 0 ? "-o" : "--html");
    AUTO(destination_close) struct destination trial = {0};
    return error_context(destination_open(&trial, run->page), "--html");
}

/* The Ctrl-C that ended the command must not end the summary, and a later one must. */
static struct error *record_then_release_signals(struct record_options *options, int *status)
{
    sigset_t before, held;
    sigprocmask(SIG_SETMASK, NULL, &before);
    prctl(PR_SET_NAME, RECORDER_NAME); /* by which --exclude-perf knows it */
    struct error *error = record_as_command(options, status);
    sigprocmask(SIG_SETMASK, NULL, &held);
    while (sigtimedwait(&held, NULL, &(struct timespec){0}) > 0) {
    }
    sigprocmask(SIG_SETMASK, &before, NULL);
    return error;
}

/* It is `dotperf html`, without its remarks: the page and the summary have the same warnings. */
static struct error *write_page(const char *recording, const char *page)
{
    char name[] = "html";
    AUTO_FREE char *input = must_asprintf("--input=%s", recording),
                   *output = must_asprintf("--output=%s", page);
    AUTO_CLOSE int kept = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1),
                   nowhere = open("/dev/null", O_WRONLY | O_CLOEXEC);
    if (kept >= 0)
        dup2(nowhere, STDERR_FILENO);
    struct error *error = command_html(3, (char *[]){name, input, output, NULL});
    dup2(kept, STDERR_FILENO);
    if (!error)
        desktop_give_to_user(page);
    return error;
}

/* On stderr, so that a pipe of the command's output gets nothing else. */
static struct error *print_summary(const struct record_options *options, const char *page)
{
    AUTO(findings_deinit) struct findings findings = {0};
    TRY(findings_read(&findings, options));
    struct winsize window;
    bool is_terminal = ioctl(STDERR_FILENO, TIOCGWINSZ, &window) == 0 && window.ws_col;
    struct output output = {.width =
                                is_terminal ? max_u64(window.ws_col, LEAST_WIDTH) : USUAL_WIDTH,
                            .has_color = is_terminal && terminal_takes_color()};
    const struct findings_view view = {
        .program = program_invocation_name,
        .page = page,
        .arguments = options->target.kind == TARGET_COMMAND ? options->argv + 1 : NULL,
        .is_under_sudo = is_under_sudo(),
        .root_would_show_more = options->missing_sources.count && geteuid()};
    findings_print(&findings, &view, &output);
    fputs(buf_string(&output.text), stderr);
    buf_deinit(&output.text);
    return NULL;
}

static struct error *record_and_show(const struct run_options *run, struct record_options *options,
                                     bool is_quiet, int *status)
{
    /* The browser must not get those that --runtimes sets. */
    AUTO(string_vec_deinit) string_vec variables = {0};
    for (char **variable = environ; *variable; variable++)
        vec_push(&variables, must_strdup(*variable));
    vec_push(&variables, NULL);
    if (!options->command && !options->duration_ns && !options->dry_run && !is_quiet)
        notice("recording; Ctrl-C stops it");
    TRY(record_then_release_signals(options, status));
    if (options->dry_run)
        return NULL;
    struct error *error = write_page(options->output, run->page);
    if (!is_quiet)
        error = error_first(error, print_summary(options, error ? NULL : run->page));
    if (error)
        return error;
    if (run->opens == CHOICE_YES || (run->opens == CHOICE_DEFAULT && desktop_is_watched()))
        error = desktop_open(run->page, variables.items);
    if (error)
        error_report(error); /* the work is done all the same */
    return NULL;
}

struct error *command_run(int argc, char **argv)
{
    out_of_memory_exits_with(EXIT_OWN_FAILURE);
    struct run_options run = {.page = "profile.html"};
    const struct record_variant variant = {
        .command = "dotperf run",
        .description = "Runs a command, says where its time went, and writes a page to look "
                       "further in.\nUnless told otherwise, it records with --call-graph unwind, "
                       "--runtimes and --sched.",
        .examples = "  dotperf run -- make -j8\n"
                    "  dotperf run --html server.html --no-open -F 999 -- ./server\n",
        .group = {"Run", specs, &run}};
    const struct environment environment = terminal_environment();
    AUTO(applied_options_deinit) struct applied_options applied = {0};
    AUTO(option_defaults_deinit) struct option_defaults defaults = {0};
    AUTO(record_options_deinit)
    struct record_options options = record_options_initial(&environment);
    if (argc == 1 || (argc == 2 && !strcmp(argv[1], "--")))
        return error_usage("give a command, as in 'dotperf run -- make', or a process with -p");
    TRY(config_read("record", &defaults));
    TRY(config_read(argv[0], &defaults));
    TRY(record_variant_parse(&options, &variant, &defaults, &applied, argc, argv));
    if (options.is_done)
        return NULL;
    TRY(check_outputs(&run, &options));
    choose(&run, &applied, &options);
    bool is_quiet = options.quiet;
    options.quiet = true; /* the recorder would remark on choices that were not the user's */
    options.unwinder = &unwinding_operations;
    TRY(record_options_settle(&options, probe_find_with_calls));
    int status = 0;
    struct error *error = record_and_show(&run, &options, is_quiet, &status);
    if (!error)
        return error_of_status(status);
    error->exit_status = status;
    return error;
}
