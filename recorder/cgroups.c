#include "recorder/cgroups.h"

#include "common/file.h"
#include "format/layout.h"
#include "format/synthesize.h"
#include "recorder/events/event.h"
#include "recorder/events/target.h"

#include <dirent.h>
#include <fcntl.h>

struct error *cgroups_check(void)
{
    AUTO(event_deinit) struct event trial = event_dummy("trial");
    if (!event_would_open(trial, 0, -1, -1))
        return NULL; /* the first real event will say why */
    trial.attr.sample_type = PERF_SAMPLE_CGROUP;
    return event_would_open(trial, 0, -1, -1)
               ? NULL
               : error_as(ERROR_UNSUPPORTED,
                          error_new("--all-cgroups needs Linux 5.7 with CONFIG_CGROUP_PERF; record "
                                    "one cgroup at a time with -G"));
}

/* A cgroup's id is the inode number of its folder. This closes `fd`. */
static void describe_tree(int fd, const char *path, uint64_t time_ns, struct buf *records)
{
    struct stat status;
    DIR *folder = fd >= 0 && fstat(fd, &status) == 0 ? fdopendir(fd) : NULL;
    if (!folder) {
        close_pointee(&fd);
        return;
    }
    side_record_encode(records, COMMON_SAMPLE_TYPE, 0,
                       &(struct side_record){.type = PERF_RECORD_CGROUP,
                                             .origin = {time_ns, 0, 0, -1},
                                             .cgroup = {status.st_ino, *path ? path : "/"}});
    for (const struct dirent *entry; (entry = readdir(folder));) {
        if (entry->d_type != DT_DIR || !strcmp(entry->d_name, ".") || !strcmp(entry->d_name, ".."))
            continue;
        AUTO_FREE char *inner = must_asprintf("%s/%s", path, entry->d_name);
        describe_tree(openat(fd, entry->d_name, O_RDONLY | O_DIRECTORY | O_CLOEXEC), inner, time_ns,
                      records);
    }
    closedir(folder);
}

void cgroups_describe(uint64_t time_ns, struct buf *records)
{
    AUTO_FREE char *root = find_cgroup_root();
    if (root)
        describe_tree(open(root, O_RDONLY | O_DIRECTORY | O_CLOEXEC), "", time_ns, records);
}
