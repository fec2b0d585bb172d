#include "analyzer/cli/commands/desktop.h"

#include "common/units.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

/* 0 if there is none. */
static uint32_t id_in(const char *variable)
{
    const char *text = getenv(variable);
    uint64_t id;
    return text && parse_decimal(text, &id) && id < UINT32_MAX ? (uint32_t)id : 0;
}

static bool has_value(const char *variable)
{
    const char *value = getenv(variable);
    return value && value[0] != '\0';
}

bool is_under_sudo(void)
{
    return geteuid() == 0 && id_in("SUDO_UID");
}

bool desktop_is_watched(void)
{
    return isatty(STDERR_FILENO) && (has_value("DISPLAY") || has_value("WAYLAND_DISPLAY")) &&
           !has_value("SSH_CONNECTION") && !has_value("CI") && !is_under_sudo();
}

void desktop_give_to_user(const char *path)
{
    struct stat status;
    AUTO_CLOSE int fd = is_under_sudo() ? open(path, O_PATH | O_NOFOLLOW | O_CLOEXEC) : -1;
    if (fd >= 0 && fstat(fd, &status) == 0 && S_ISREG(status.st_mode) && status.st_nlink == 1 &&
        fchownat(fd, "", id_in("SUDO_UID"), id_in("SUDO_GID"), AT_EMPTY_PATH) < 0)
        return; /* on a file system without owners, it is as readable as it can be */
}

struct error *desktop_open(const char *path, char *const *variables)
{
    char opener[] = "xdg-open";
    AUTO_FREE char *whole_path = realpath(path, NULL);
    if (!whole_path)
        return error_errno("cannot find %s", path);
    /* It must hold no pipe of ours open, and outlive the terminal. */
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        posix_spawn_file_actions_addopen(&actions, fd, "/dev/null", O_RDWR, 0);
    posix_spawnattr_t attributes;
    sigset_t all;
    sigfillset(&all);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGDEF);
    pid_t pid;
    int errnum = posix_spawnp(&pid, opener, &actions, &attributes,
                              (char *[]){opener, whole_path, NULL}, variables);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    errno = errnum;
    return errnum ? error_advise(error_errno("cannot run %s", opener), "open %s in a browser", path)
                  : NULL;
}
