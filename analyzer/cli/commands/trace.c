/* `trace -s`: each thread's system calls, from a recording or from one that is made on the spot. */
#include "analyzer/cli/commands/commands.h"

#include "analyzer/cli/commands/reading.h"
#include "analyzer/cli/views/summaries.h"
#include "common/file.h"
#include "recorder/cli/command.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

struct trace {
    struct reading reading;
    struct thread_totals totals;
    bool is_summary, all_cpus;
    const char *user;
    char *folder, *recording; /* temporary */
};

static void trace_deinit(struct trace *trace)
{
    reading_deinit(&trace->reading);
    thread_totals_deinit(&trace->totals);
    if (trace->folder)
        directory_remove(AT_FDCWD, trace->folder);
    free(trace->folder);
    free(trace->recording);
}

static void add_target(string_vec *words, const char *option, const struct idset *ids)
{
    struct buf word = {0};
    if (!ids->count)
        return;
    VEC_EACH (id, ids)
        buf_printf(&word, "%s%d", word.size ? "," : option, *id);
    vec_push(words, buf_take(&word));
}

static void list_arguments(const struct trace *trace, string_vec *words)
{
    const struct filter *filter = &trace->reading.options.filter;
    static const char *const fixed[] = {
        "dotperf", "trace", "record", "--quiet", "--keep-objects=none", "--freq=1"};
    for (size_t i = 0; i < ARRAY_SIZE(fixed); i++)
        vec_push(words, must_strdup(fixed[i]));
    vec_push(words, must_asprintf("--output=%s", trace->recording));
    if (trace->all_cpus)
        vec_push(words, must_strdup("--all-cpus"));
    if (trace->user)
        vec_push(words, must_asprintf("--uid=%s", trace->user));
    add_target(words, "--pid=", &filter->pids);
    add_target(words, "--tid=", &filter->tids);
    vec_push(words, must_strdup("--"));
    for (char **operand = trace->reading.operands; operand && *operand; operand++)
        vec_push(words, must_strdup(*operand));
    vec_push(words, NULL);
}

/* Ctrl-C ends the recorder, and then comes the summary. */
static struct error *record(struct trace *trace, int *exit_status)
{
    const char *parent = getenv("TMPDIR");
    AUTO_FREE char *pattern =
        must_asprintf("%s/dotperf-XXXXXX", parent && *parent ? parent : "/tmp");
    if (!mkdtemp(pattern))
        return error_advise(error_errno("cannot make %s", pattern), "set TMPDIR to another folder");
    trace->folder = must_strdup(pattern);
    trace->recording = must_asprintf("%s/recording", pattern);
    AUTO(string_vec_deinit) string_vec words = {0};
    list_arguments(trace, &words);
    pid_t child = fork();
    if (child == 0) {
        execv("/proc/self/exe", words.items);
        _exit(error_report(error_errno("cannot start the recorder")) ? EXIT_OWN_FAILURE : 0);
    }
    int status = 0;
    void (*before)(int) = signal(SIGINT, SIG_IGN);
    if (child < 0 || waitpid(child, &status, 0) < 0)
        return error_errno("cannot start the recorder");
    signal(SIGINT, before);
    *exit_status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
    if (access(trace->recording, F_OK) < 0)
        return error_of_status(*exit_status ? *exit_status : EXIT_OWN_FAILURE);
    /* The recording has only the target, and that includes its children. */
    idset_deinit(&trace->reading.options.filter.pids);
    idset_deinit(&trace->reading.options.filter.tids);
    vec_push(&trace->reading.inputs, trace->recording);
    return NULL;
}

#define FIELD(name) offsetof(struct trace, name)
static const struct option_spec specs[] = {
    {"summary", 's', OPTION_FLAG, NULL, "print each thread's totals; it is required",
     FIELD(is_summary), NULL},
    {"all-cpus", 'a', OPTION_FLAG, NULL, "trace the whole machine", FIELD(all_cpus), NULL},
    {"uid", 'u', OPTION_STRING, "USER", "trace this user's running processes", FIELD(user), NULL},
    {NULL, 'p', OPTION_PIDS, "LIST", "the same as --pid; without -i, trace these processes",
     FIELD(reading.options.filter.pids), NULL},
    {NULL, 't', OPTION_PIDS, "LIST", "the same as --tid; without -i, trace these threads",
     FIELD(reading.options.filter.tids), NULL},
    {0},
};

struct error *command_trace(int argc, char **argv)
{
    const struct command_line line = {
        .command = "dotperf trace",
        .operands = "[[--] COMMAND [ARGUMENT...]]",
        .description = "Sums up each thread's system calls: those of a command, of -a, -p or -t "
                       "until Ctrl-C,\nor else those in a recording. 'dotperf trace record' is "
                       "'dotperf record --syscalls'.",
        .examples = "  dotperf trace -s -- make -j8\n",
    };
    AUTO(trace_deinit)
    struct trace trace = {.reading = {.takes = TAKES_TASK_FILTERS,
                                      .takes_command = true,
                                      .derive = {.counts_like_perf = true,
                                                 .hear = thread_totals_hear,
                                                 .context = &trace.totals,
                                                 .heard_kinds = INTERVAL_BIT(INTERVAL_SYSCALL),
                                                 .adds_no_events = true}}};
    struct reading *reading = &trace.reading;
    TRY(reading_parse(reading, line, (struct option_group){"Trace", specs, &trace}, argc, argv));
    if (reading->is_done)
        return NULL;
    const struct filter *filter = &reading->options.filter;
    bool is_live = trace.all_cpus || trace.user || (reading->operands && *reading->operands);
    if (!trace.is_summary)
        return error_usage("trace prints only a summary, so give -s; for each call, use 'dotperf "
                           "record --syscalls' and 'dotperf script -e syscall'");
    if (is_live && reading->inputs.count)
        return error_usage("-i reads a recording, and a command or -a makes one; give one of them");
    int exit_status = 0;
    if (is_live || (!reading->inputs.count && (filter->pids.count || filter->tids.count)))
        TRY(record(&trace, &exit_status));
    TRY(reading_open(reading));
    if (!trace.totals.threads.count)
        warn(&reading->session.recording.warnings, "no-samples",
             "no system call returned in that time; for those that are still waiting, use "
             "'dotperf record --syscalls' and 'dotperf latency'");
    thread_totals_sort(&trace.totals,
                       &(u32_vec){.items = (uint32_t[]){BY_SYSCALL_EVENTS}, .count = 1});
    print_syscall_summary(&trace.totals, reading_output(reading));
    TRY(output_close(&reading->output));
    return error_of_status(exit_status);
}
