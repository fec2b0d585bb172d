#include "recorder/cli/jvms.h"

#include "common/cli/terminal.h"
#include "common/file.h"
#include "common/parallel.h"
#include "common/proc.h"
#include "common/text.h"
#include "format/runtime.h"

#include <fcntl.h>
#include <grp.h>
#include <poll.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/wait.h>
#include <unistd.h>

#define MAX_PROC_BYTES (64 * MIB)

enum { PATIENCE_MS = 15000, REPEAT_MS = 10000, EXIT_OTHER_USER = 126, EXIT_NO_JCMD = 127 };

static bool read_proc(int32_t pid, const char *name, struct buf *text)
{
    AUTO_FREE char *path = proc_path(pid, "%s", name);
    return !failed(file_read(path, MAX_PROC_BYTES, text));
}

/* The path of the JVM's library, for the caller to free; NULL if the process has none. */
static char *library_of(int32_t pid)
{
    AUTO(buf_deinit) struct buf maps = {0};
    if (!read_proc(pid, "maps", &maps))
        return NULL;
    char *rest = buf_string(&maps);
    for (const char *line; (line = text_next_line(&rest));)
        if (strchr(line, '/') && runtimes_have(runtimes_of_file(line), RUNTIME_JVM))
            return must_strdup(strchr(line, '/'));
    return NULL;
}

static bool has_thread(int32_t pid, const char *name)
{
    AUTO(idset_deinit) struct idset threads = {0};
    AUTO_FREE char *folder = proc_path(pid, "task");
    idset_add_directory(&threads, folder, "");
    VEC_EACH (tid, &threads) {
        AUTO_FREE char *own = file_text("%s/%d/comm", folder, *tid);
        if (own && !strcmp(own, name))
            return true;
    }
    return false;
}

/* What follows a label in /proc/PID/status, after `skipped` other numbers. */
static uint64_t status_field(const char *status, const char *label, size_t skipped, int base)
{
    char *at = strstr(status, label);
    if (!at)
        return UINT64_MAX;
    at += strlen(label);
    while (skipped--)
        strtoull(at, &at, base);
    return strtoull(at, NULL, base);
}

/* One that listens already, as with -Xrs, gets no signal. */
static bool can_be_asked(const struct jvm *jvm, const char *status)
{
    AUTO_FREE char *socket = must_asprintf(".java_pid%s", jvm->map_name + strlen("perf-"));
    *strrchr(socket, '.') = '\0';
    uint64_t caught = status_field(status, "\nSigCgt:", 0, 16);
    return (caught != UINT64_MAX && caught >> (SIGQUIT - 1) & 1 &&
            has_thread(jvm->pid, "Signal Dispatch")) ||
           (has_thread(jvm->pid, "Attach Listener") &&
            faccessat(jvm->tmp_fd, socket, F_OK, 0) == 0);
}

static bool has_option(int32_t pid, const char *option)
{
    AUTO(buf_deinit) struct buf words = {0};
    return read_proc(pid, "cmdline", &words) && read_proc(pid, "environ", &words) && words.size &&
           memmem(words.data, words.size, option, strlen(option));
}

/* Returns why jcmd must not be run on it, and what would help; or NULL. */
static const char *obstacle_to_asking(const struct jvm *jvm, const char *status)
{
    /* It would answer each signal with a dump of its threads, in its own output. */
    if (has_option(jvm->pid, "+DisableAttachMechanism"))
        return "it was started with -XX:+DisableAttachMechanism; start it without";
    if (!can_be_asked(jvm, status))
        return "it does not handle the signal of jcmd; start it without -Xrs";
    return NULL;
}

static bool map_status(const struct jvm *jvm, struct stat *status)
{
    return fstatat(jvm->tmp_fd, jvm->map_name, status, AT_SYMLINK_NOFOLLOW) == 0;
}

static struct jvm *jvm_for(struct jvms *jvms, int32_t pid)
{
    /* It is worked out from two clocks, so it wavers. */
    uint64_t born_ns = proc_birth_ns(pid, 0);
    VEC_EACH (jvm, &jvms->known)
        if (jvm->pid == pid && born_ns < jvm->born_ns + NS_PER_SECOND)
            return jvm;
    AUTO_FREE char *tmp = proc_path(pid, "root/tmp");
    struct jvm jvm = {.pid = pid,
                      .born_ns = born_ns,
                      .tmp_fd = open(tmp, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC),
                      .map_name =
                          must_asprintf("perf-%d.map", (int)proc_status_number(pid, "NSpid", pid))};
    struct stat status;
    jvm.owns_map =
        !map_status(&jvm, &status) && !has_option(pid, runtime_facts[RUNTIME_JVM].requests[0]);
    vec_push(&jvms->known, jvm);
    return vec_last(&jvms->known);
}

/* The JVM's own jcmd, in JDK/bin beside JDK/lib/server, unless its paths are not ours. */
static char *own_jcmd(int32_t pid, const char *library)
{
    AUTO_FREE char *theirs = proc_path(pid, "ns/mnt");
    struct stat their_mounts, our_mounts;
    if (stat(theirs, &their_mounts) < 0 || stat("/proc/self/ns/mnt", &our_mounts) < 0 ||
        their_mounts.st_ino != our_mounts.st_ino)
        return must_strdup("");
    return must_asprintf("%.*s../../bin/jcmd", (int)(path_base(library) - library), library);
}

/* It gets none of our variables, which may be secret, or be options meant for another JVM. */
static _Noreturn void become_jcmd(const char *path, char *pid, uid_t uid, gid_t gid)
{
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    setsid();
    int null_fd = open("/dev/null", O_RDWR | O_CLOEXEC);
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        dup2(null_fd, fd);
    if (chdir("/") < 0 || ((uid != geteuid() || gid != getegid()) &&
                           (setgroups(0, NULL) < 0 || setgid(gid) < 0 || setuid(uid) < 0)))
        _exit(EXIT_OTHER_USER);
    char name[] = "jcmd", request[] = "Compiler.perfmap";
    char *const arguments[] = {name, pid, request, NULL}, *const variables[] = {NULL};
    execve(path, arguments, variables);
    execvpe(name, arguments, variables);
    _exit(EXIT_NO_JCMD);
}

/* Returns why there is no new map, and what would help; or NULL. */
static const char *run_jcmd(const struct jvm *jvm, const char *library, const char *status)
{
    AUTO_FREE char *path = own_jcmd(jvm->pid, library), *pid = must_asprintf("%d", jvm->pid);
    uid_t uid = (uid_t)status_field(status, "\nUid:", 1, 10);
    gid_t gid = (gid_t)status_field(status, "\nGid:", 1, 10);
    struct stat before = {0}, after;
    map_status(jvm, &before);
    pid_t child = fork();
    if (!child)
        become_jcmd(path, pid, uid, gid);
    if (child < 0)
        return "no process could be started for jcmd; raise the limit on processes";
    int outcome = 0;
    for (int waited_ms = 0; waitpid(child, &outcome, WNOHANG) == 0; waited_ms += 5) {
        if (waited_ms == PATIENCE_MS)
            kill(child, SIGKILL);
        poll(NULL, 0, 5);
    }
    if (WIFEXITED(outcome) && WEXITSTATUS(outcome) == EXIT_OTHER_USER)
        return "it is another user's; run as that user, or as root";
    if (WIFEXITED(outcome) && WEXITSTATUS(outcome) == EXIT_NO_JCMD)
        return "there is no jcmd; install a JDK, and put it on PATH";
    if (!map_status(jvm, &after) || timespec_ns(after.st_mtim) == timespec_ns(before.st_mtim))
        return "'jcmd PID Compiler.perfmap' wrote none; that needs Java 17 or later, without "
               "-XX:+DisableAttachMechanism";
    return NULL;
}

static void ask(struct jvms *jvms, int32_t pid)
{
    AUTO_FREE char *library = library_of(pid);
    AUTO(buf_deinit) struct buf status = {0};
    if (!library || !has_thread(pid, "VM Thread") || !read_proc(pid, "status", &status))
        return;
    size_t known_count = jvms->known.count;
    struct jvm *jvm = jvm_for(jvms, pid);
    if (jvm->has_failed)
        return;
    const char *failure = obstacle_to_asking(jvm, buf_string(&status));
    if (!failure)
        failure = run_jcmd(jvm, library, buf_string(&status));
    jvm->has_failed = failure;
    if (jvms->is_silent || !thread_is_alive(pid))
        return;
    if (failure)
        notice("warning: the JVM in process %d gave no names, as %s", pid, failure);
    else if (!jvms->is_quiet && jvms->known.count > known_count)
        notice("asked the JVM in process %d for its names, with jcmd", pid);
}

static bool is_in_cgroup(int32_t pid, const char *cgroup)
{
    static const char mount[] = "/sys/fs/cgroup";
    cgroup += text_starts_with(cgroup, mount) ? strlen(mount) : 0;
    cgroup += strspn(cgroup, "/");
    AUTO_FREE char *own = proc_text(pid, "cgroup"), *wanted = must_asprintf(":/%s", cgroup);
    const char *found = own ? strstr(own, wanted) : NULL;
    return found && (text_ends_with(wanted, "/") || strchr("/\n", found[strlen(wanted)]));
}

static bool descends_from(int32_t pid, int32_t ancestor)
{
    while (pid > 1 && pid != ancestor)
        pid = (int32_t)proc_status_number(pid, "PPid", 0);
    return pid == ancestor;
}

static void ask_all(struct jvms *jvms)
{
    const struct target *target = jvms->target;
    AUTO(idset_deinit) struct idset processes = {0};
    VEC_EACH (pid, &target->pids)
        idset_add(&processes, *pid);
    VEC_EACH (tid, &target->tids)
        idset_add(&processes, (int32_t)proc_status_number(*tid, "Tgid", *tid));
    if (!processes.count)
        idset_add_directory(&processes, "/proc", "");
    VEC_EACH (pid, &processes)
        if (target->kind == TARGET_COMMAND && jvms->command_pid
                ? descends_from(*pid, jvms->command_pid)
                : !target->cgroup || is_in_cgroup(*pid, target->cgroup))
            ask(jvms, *pid);
}

void jvms_ask(struct jvms *jvms, const struct target *target, bool is_quiet)
{
    bool is_first = !jvms->target;
    jvms->target = target;
    jvms->is_quiet = is_quiet;
    ask_all(jvms);
    if (is_first && !jvms->known.count && !is_quiet && !jvms->command_pid)
        notice("found no running JVM to ask for names; other runtimes give theirs only if they "
               "were started to, as 'dotperf record --runtimes -- COMMAND' does");
}

static void *repeat(void *argument)
{
    struct jvms *jvms = argument;
    while (poll(&(struct pollfd){.fd = jvms->stop_fd, .events = POLLIN}, 1, REPEAT_MS) <= 0)
        ask_all(jvms);
    return NULL;
}

struct error *jvms_keep_asking(struct jvms *jvms)
{
    jvms->is_silent = true;
    jvms->stop_fd = eventfd(0, EFD_CLOEXEC);
    if (jvms->stop_fd < 0)
        return error_errno("cannot create an eventfd");
    struct error *error = thread_start(&jvms->thread, repeat, jvms);
    jvms->is_repeating = !error;
    if (error)
        close_pointee(&jvms->stop_fd);
    return error;
}

void jvms_deinit(struct jvms *jvms)
{
    if (jvms->is_repeating) {
        eventfd_write(jvms->stop_fd, 1);
        pthread_join(jvms->thread, NULL);
        close_pointee(&jvms->stop_fd);
    }
    VEC_EACH (jvm, &jvms->known) {
        if (jvm->owns_map)
            unlinkat(jvm->tmp_fd, jvm->map_name, 0);
        close_pointee(&jvm->tmp_fd);
        free(jvm->map_name);
    }
    vec_deinit(&jvms->known);
    *jvms = (struct jvms){0};
}
