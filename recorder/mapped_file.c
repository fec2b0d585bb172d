#include "recorder/mapped_file.h"

#include "common/proc.h"
#include "common/text.h"

#include <fcntl.h>
#include <inttypes.h>

/* O_PATH opens nothing, so a device or a FIFO is seen for what it is before it is touched. */
static int reopen_if_regular(int path_fd, struct stat *status)
{
    if (path_fd < 0 || fstat(path_fd, status) < 0 || !S_ISREG(status->st_mode))
        return -1;
    AUTO_FREE char *path = must_asprintf("/proc/self/fd/%d", path_fd);
    return open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
}

int open_in_root_of(int32_t pid, const char *path, struct stat *status)
{
    AUTO_FREE char *root = pid ? proc_path(pid, "root") : must_strdup("/"),
                   *copy = must_strdup(path);
    AUTO_CLOSE int fd = open(root, O_PATH | O_CLOEXEC);
    for (char *rest = copy; fd >= 0 && rest;) {
        const char *name = strsep(&rest, "/");
        if (!*name)
            continue;
        AUTO_CLOSE int parent = fd;
        fd = strcmp(name, "..") != 0 ? openat(parent, name, O_PATH | O_NOFOLLOW | O_CLOEXEC) : -1;
    }
    return reopen_if_regular(fd, status);
}

/* Devices are not compared: overlayfs and btrfs show stat() another than they show in maps. */
bool is_mapped_file(int fd, const struct stat *status, const struct map_record *map)
{
    if (fd < 0 || !map->build_id.size)
        return fd >= 0 && status->st_ino == map->inode;
    struct build_id id = build_id_from_elf(fd);
    return build_id_equal(&id, &map->build_id);
}

int open_mapped_file(const struct map_record *map, struct stat *status)
{
    AUTO_FREE char *own =
        proc_path(map->tid, "map_files/%" PRIx64 "-%" PRIx64, map->start, map->start + map->length);
    AUTO_CLOSE int path_fd = open(own, O_PATH | O_CLOEXEC);
    const int32_t roots[] = {map->tid, map->pid, 0};
    int fd = reopen_if_regular(path_fd, status);
    for (size_t i = 0; !is_mapped_file(fd, status, map); i++) {
        close_pointee(&fd);
        if (i == ARRAY_SIZE(roots))
            break;
        fd = open_in_root_of(roots[i], map->path, status);
    }
    return fd;
}
