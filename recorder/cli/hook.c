#include "recorder/cli/hook.h"

#include "common/cli/terminal.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sched.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define FIRST_PAUSE_NS NS_PER_SECOND
#define LONGEST_PAUSE_NS (60 * NS_PER_SECOND)

/* It gets a process group, so that all of a pipeline can be ended. Returns an errno, or 0. */
static int spawn(struct hook *hook, const char *path)
{
    sigset_t none, ignored;
    sigemptyset(&none);
    sigemptyset(&ignored);
    sigaddset(&ignored, SIGPIPE);
    sigaddset(&ignored, SIGXFSZ);
    const struct record_options *options = hook->retention->options;
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setsigdefault(&attributes, &ignored);
    posix_spawnattr_setschedpolicy(&attributes, SCHED_OTHER);
    posix_spawnattr_setflags(
        &attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETPGROUP |
                         (options->realtime_priority ? POSIX_SPAWN_SETSCHEDULER : 0));
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    const char *const argv[] = {"sh", "-c", options->rotation.command, "sh", path, NULL};
    signal(SIGCHLD, SIG_DFL); /* if it was ignored, the exit status would be thrown away */
    int errnum =
        posix_spawn(&hook->pid, "/bin/sh", &actions, &attributes, (char *const *)argv, environ);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    return errnum;
}

/* Only the first of a round is told, as the rest mostly have the same cause. */
static void note_failure(struct hook *hook, const char *cause)
{
    if (!hook->has_failed)
        notice("warning: --on-rotate failed on segment %" PRIu64 " (%s); it is tried again %s",
               hook->number, cause, hook->is_last_round ? "at the next start" : "later");
    if (!hook->has_failed) {
        hook->pause_ns = min_u64(max_u64(2 * hook->pause_ns, FIRST_PAUSE_NS), LONGEST_PAUSE_NS);
        hook->next_round_ns = clock_now_ns(CLOCK_MONOTONIC) + hook->pause_ns;
    }
    hook->has_failed = true;
}

static void reap(struct hook *hook)
{
    int status;
    if (waitpid(hook->pid, &status, WNOHANG) != hook->pid) {
        /* It can no longer succeed, and may be hung, with all the others waiting behind it. */
        if (!retention_find(hook->retention, hook->number))
            kill(-hook->pid, SIGKILL);
        return;
    }
    hook->pid = 0;
    if (status == 0) {
        retention_note_shipped(hook->retention, hook->number);
    } else if (retention_find(hook->retention, hook->number)) {
        AUTO_FREE char *cause = WIFSIGNALED(status)
                                    ? must_strdup(strsignal(WTERMSIG(status)))
                                    : must_asprintf("status %d", WEXITSTATUS(status));
        note_failure(hook, cause);
    }
}

static const struct held_segment *choose(struct hook *hook)
{
    const struct held_segment *segment = retention_next_unshipped(hook->retention, hook->number);
    if (segment || hook->is_last_round || clock_now_ns(CLOCK_MONOTONIC) < hook->next_round_ns)
        return segment;
    hook->pause_ns = hook->has_failed ? hook->pause_ns : 0;
    hook->has_failed = false;
    hook->number = 0;
    return retention_next_unshipped(hook->retention, 0);
}

bool hook_tend(struct hook *hook)
{
    if (!hook->retention)
        return false;
    if (hook->pid)
        reap(hook);
    const struct held_segment *segment = hook->pid ? NULL : choose(hook);
    if (!segment)
        return hook->pid;
    AUTO_FREE char *path = must_asprintf("%s/%s", hook->retention->folder->name, segment->id.name);
    hook->number = segment->id.number;
    int errnum = spawn(hook, path);
    if (errnum) {
        hook->pid = 0;
        note_failure(hook, strerror(errnum));
    }
    return hook->pid;
}

void hook_begin_last_round(struct hook *hook)
{
    hook->is_last_round = true;
    hook->has_failed = false;
    hook->number = hook->pid ? hook->number : 0;
}

void hook_deinit(struct hook *hook)
{
    if (hook->pid)
        kill(-hook->pid, SIGTERM);
    hook->pid = 0;
}
