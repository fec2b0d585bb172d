#include "recorder/events/tracefs.h"

#include "common/file.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <mntent.h>
#include <stdio.h>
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
    return error_as(ERROR_UNSUPPORTED, error_new("tracefs is not mounted; as root, run: "
                                                 "mount -t tracefs nodev /sys/kernel/tracing"));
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
