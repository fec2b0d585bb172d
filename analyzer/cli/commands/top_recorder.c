#include "analyzer/cli/commands/top_recorder.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "analyzer/cli/commands/sibling.h"
#include "common/file.h"
#include "common/text.h"
#include "recorder/cli/command.h"
#include "recorder/events/processes.h"

enum { MAX_MESSAGE_BYTES = 4096 };

const struct option_spec top_recorder_specs[] = {
    {"no-inherit", 'i', OPTION_FLAG, NULL, "leave out new threads and child processes",
     offsetof(struct record_options, no_inherit), NULL},
    {"realtime", 'r', OPTION_NUMBER, "PRIORITY",
     "drain the rings at this real-time priority, 1 to 99",
     offsetof(struct record_options, realtime_priority), NULL},
    {0},
};

static struct error *settle(struct record_options *options, const struct applied_options *applied,
                            string_vec *handed_over)
{
    AUTO(applied_options_deinit) struct applied_options own = {0};
    TRY(probes_refuse_calls(&options->events));
    options->output = "-";
    options->quiet = true;
    vec_push(&own, (struct applied_option){.argument = must_strdup("--output=-")});
    vec_push(&own, (struct applied_option){.argument = must_strdup("--quiet")});
    if (options->spaces.only_user)
        vec_push(&own, (struct applied_option){.argument = must_strdup("--all-user")});
    if (options->spaces.only_kernel)
        vec_push(&own, (struct applied_option){.argument = must_strdup("--all-kernel")});
    VEC_EACH (option, applied)
        if (option->table == top_recorder_specs || option->table == target_option_specs ||
            option->table == event_option_specs || option->table == rate_option_specs ||
            option->table == ring_option_specs)
            vec_push(&own, (struct applied_option){.argument = must_strdup(option->argument)});
    return settle_or_hand_over(options, &own, handed_over);
}

/* In a process group of its own, it gets none of the terminal's signals. */
static _Noreturn void become_recorder(struct record_options *options, const string_vec *handed_over,
                                      pid_t parent)
{
    setpgid(0, 0);
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    prctl(PR_SET_NAME, RECORDER_NAME);
    if (getppid() != parent)
        _exit(0);
    if (!handed_over->count) /* it is quiet, but these are for top to show */
        target_warn(&options->target, options->environment);
    int status = 0;
    struct error *error =
        handed_over->count ? sibling_become(handed_over) : record_as_command(options, &status);
    _exit(error ? error_report(error) : status);
}

static struct error *stop(void *context, bool has_ended)
{
    struct top_recorder *recorder = context;
    if (!has_ended)
        kill(recorder->pid, SIGTERM);
    int status = 0;
    TEMP_FAILURE_RETRY(waitpid(recorder->pid, &status, 0));
    char said[MAX_MESSAGE_BYTES] = {0};
    read_fully_at(recorder->messages_fd, said, sizeof(said) - 1, recorder->taken_message_bytes);
    close_pointee(&recorder->messages_fd);
    const char *message =
        text_trim(said) + (text_starts_with(said, "dotperf: ") ? strlen("dotperf: ") : 0);
    if (!has_ended || !status)
        return NULL;
    if (WIFSIGNALED(status))
        return error_new("the recorder was killed by signal %d", WTERMSIG(status));
    return WEXITSTATUS(status) == EXIT_USAGE ? error_usage("%s", message)
                                             : error_new("%s", message);
}

struct error *top_recorder_start(struct top_recorder *recorder, struct record_options *options,
                                 const struct applied_options *applied, struct feed *feed)
{
    AUTO(string_vec_deinit) string_vec handed_over = {0};
    TRY(settle(options, applied, &handed_over));
    *recorder = (struct top_recorder){.messages_fd = memfd_create("messages", MFD_CLOEXEC)};
    int ends[2];
    pid_t self = getpid();
    if (recorder->messages_fd < 0 || pipe2(ends, O_CLOEXEC) < 0 || (recorder->pid = fork()) < 0)
        return error_errno("cannot start the recorder");
    if (!recorder->pid) {
        close(ends[0]);
        dup2(ends[1], STDOUT_FILENO);
        dup2(recorder->messages_fd, STDERR_FILENO);
        close(ends[1]);
        become_recorder(options, &handed_over, self);
    }
    close(ends[1]);
    fcntl(ends[0], F_SETPIPE_SZ, (int)MIB);
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    struct error *error = feed_start(feed, ends[0], (struct feed_source){stop, recorder});
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return error;
}

void top_recorder_take_warnings(struct top_recorder *recorder, struct warnings *warnings)
{
    static const char prefix[] = "dotperf: warning: ";
    char said[MAX_MESSAGE_BYTES] = {0};
    read_fully_at(recorder->messages_fd, said, sizeof(said) - 1, recorder->taken_message_bytes);
    for (char *line = said, *end; text_starts_with(line, prefix) && (end = strchr(line, '\n'));
         line = end + 1) {
        *end = '\0';
        warn(warnings, "recorder", "%s", line + strlen(prefix));
        recorder->taken_message_bytes += (size_t)(end + 1 - line);
    }
}
