#include "recorder/events/tracefs.h"

#include "common/file.h"
#include "recorder/events/private_mount.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <linux/magic.h>
#include <mntent.h>
#include <stdio.h>
#include <sys/vfs.h>
#include <unistd.h>

static void list_mounts(string_vec *roots)
{
    FILE *mounts = setmntent("/proc/self/mounts", "re");
    if (!mounts)
        return;
    for (const struct mntent *entry; (entry = getmntent(mounts));) {
        if (!strcmp(entry->mnt_type, "tracefs"))
            vec_push(roots, must_strdup(entry->mnt_dir));
        else if (!strcmp(entry->mnt_type, "debugfs"))
            vec_push(roots, must_asprintf("%s/tracing", entry->mnt_dir));
    }
    endmntent(mounts);
}

/*
 * The path of a mount that no other process sees, or NULL. It is made once, and lasts as long as
 * its descriptor, which a program that uses the library may have closed.
 */
static char *private_root(void)
{
    static _Atomic int shared_fd = -1;
    int fd = shared_fd;
    struct statfs status;
    if (fd < 0 || fstatfs(fd, &status) < 0 || status.f_type != TRACEFS_MAGIC)
        shared_fd = fd = private_mount("tracefs", "/sys/kernel/tracing");
    return fd < 0 ? NULL : must_asprintf("/proc/self/fd/%d", fd);
}

struct error *tracefs_find(char **root)
{
    AUTO(string_vec_deinit) string_vec roots = {0};
    list_mounts(&roots);
    const char *forbidden = NULL;
    VEC_EACH (candidate, &roots) {
        AUTO_FREE char *events = must_asprintf("%s/events", *candidate);
        if (faccessat(AT_FDCWD, events, R_OK | X_OK, AT_EACCESS) == 0) {
            *root = must_strdup(*candidate);
            return NULL;
        }
        if (errno == EACCES)
            forbidden = *candidate;
    }
    if (forbidden)
        return error_as(ERROR_FORBIDDEN,
                        error_new("this user may not read the tracepoints in %s; run as %sroot",
                                  forbidden, geteuid() == 0 ? "the host's " : ""));
    AUTO_FREE char *own = private_root();
    if (own && faccessat(AT_FDCWD, own, R_OK | X_OK, AT_EACCESS) == 0) {
        *root = must_strdup(own);
        return NULL;
    }
    return error_as(ERROR_UNSUPPORTED,
                    error_new("tracefs is not mounted, and cannot be for this process alone; as "
                              "root, run: mount -t tracefs nodev /sys/kernel/tracing"));
}

void tracefs_match(const char *root, const char *system_pattern, const char *name_pattern,
                   string_vec *names)
{
    AUTO_FREE char *path = must_asprintf("%s/events", root);
    AUTO_CLOSE int events_fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    AUTO(string_vec_deinit) string_vec systems = {0};
    directory_list(events_fd, ".", &systems);
    VEC_EACH (system, &systems) {
        AUTO(string_vec_deinit) string_vec members = {0};
        if (fnmatch(system_pattern, *system, 0) == 0)
            directory_list(events_fd, *system, &members);
        VEC_EACH (member, &members) {
            AUTO_FREE char *id = must_asprintf("%s/%s/id", *system, *member);
            if (fnmatch(name_pattern, *member, 0) == 0 && faccessat(events_fd, id, F_OK, 0) == 0)
                vec_push(names, must_asprintf("%s:%s", *system, *member));
        }
    }
}
