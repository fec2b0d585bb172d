#include "recorder/cli/workload.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum { EXIT_CANNOT_RUN = 126, EXIT_NOT_FOUND = 127 };

static _Noreturn void run_child(int channel, char *const *argv, bool stdout_to_stderr)
{
    char go;
    if (TEMP_FAILURE_RETRY(read(channel, &go, 1)) != 1)
        _exit(EXIT_CANNOT_RUN);
    if (stdout_to_stderr)
        dup2(STDERR_FILENO, STDOUT_FILENO);
    execvp(argv[0], argv);
    int errnum = errno;
    send(channel, &errnum, sizeof(errnum), MSG_NOSIGNAL);
    _exit(errnum == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN);
}

struct error *workload_prepare(struct workload *workload, char *const *argv, bool stdout_to_stderr)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return error_errno("cannot prepare to run %s", argv[0]);
    AUTO_CLOSE int child_end = ends[1];
    pid_t pid = fork();
    if (pid == 0) {
        close(ends[0]);
        run_child(child_end, argv, stdout_to_stderr);
    }
    if (pid < 0) {
        struct error *error = error_errno("cannot fork to run %s", argv[0]);
        close(ends[0]);
        return error;
    }
    signal(SIGCHLD, SIG_DFL); /* if it was ignored, the exit status would be thrown away */
    *workload =
        (struct workload){.program = argv[0], .pid = pid, .channel = ends[0], .is_held = true};
    return NULL;
}

static bool exists_on_path(const char *program)
{
    if (strchr(program, '/'))
        return access(program, F_OK) == 0;
    const char *path = getenv("PATH");
    AUTO_FREE char *folders = must_strdup(path ? path : "");
    for (char *rest = folders; rest && *program;) {
        const char *folder = strsep(&rest, ":");
        AUTO_FREE char *file = must_asprintf("%s/%s", *folder ? folder : ".", program);
        if (access(file, F_OK) == 0)
            return true;
    }
    return false;
}

static const char *advice_for(const char *program, int errnum)
{
    switch (errnum) {
    case ENOENT:
        return exists_on_path(program)
                   ? "it is there, but the interpreter that it names is not, so "
                     "check its #! line or its dynamic loader"
                   : "check the name and PATH";
    case EACCES:
    case ENOEXEC:
        return "check that it is an executable program";
    case ETXTBSY:
        return "wait until it has been written";
    default:
        return NULL;
    }
}

struct error *workload_start(struct workload *workload)
{
    int errnum = 0;
    if (send(workload->channel, "", 1, MSG_NOSIGNAL) != 1)
        return error_errno("%s ended before it could start", workload->program);
    ssize_t got = TEMP_FAILURE_RETRY(read(workload->channel, &errnum, sizeof(errnum)));
    close_pointee(&workload->channel);
    workload->is_held = false;
    if (got != sizeof(errnum))
        return NULL;
    workload_reap(workload, true);
    /* execvp also says this of a folder in PATH that the user may not search. */
    if (errnum == EACCES && !strchr(workload->program, '/') && !exists_on_path(workload->program)) {
        errnum = ENOENT;
        workload->exit_status = EXIT_NOT_FOUND;
    }
    const char *advice = advice_for(workload->program, errnum);
    errno = errnum;
    struct error *error = error_errno("cannot run '%s'", workload->program);
    return advice ? error_advise(error, "%s", advice) : error;
}

bool workload_reap(struct workload *workload, bool wait)
{
    int status;
    if (workload->pid && !workload->has_ended &&
        TEMP_FAILURE_RETRY(waitpid(workload->pid, &status, wait ? 0 : WNOHANG)) == workload->pid) {
        workload->has_ended = true;
        workload->exit_status = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
    }
    return workload->has_ended;
}

void workload_signal(const struct workload *workload, int signal_number)
{
    if (workload->pid && !workload->has_ended)
        kill(workload->pid, signal_number);
}

void workload_deinit(struct workload *workload)
{
    if (workload->is_held) {
        close_pointee(&workload->channel);
        workload_reap(workload, true);
    }
    *workload = (struct workload){0};
}
