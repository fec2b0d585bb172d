#include "recorder/keeper/copier.h"

#include "common/file.h"
#include "common/text.h"
#include "format/jit_log.h"
#include "format/layout.h"
#include "recorder/mapped_file.h"
#include "recorder/sharing.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/fs.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/sendfile.h>
#include <sys/statvfs.h>
#include <time.h>
#include <unistd.h>

#define STEP_BYTES (2 * MIB)
#define SPARE_DISK_BYTES (32 * MIB) /* samples come first */

enum { MAX_REMEMBERED = 32768 };

void copier_init(struct copier *copier, const struct record_options *options, int dir_fd,
                 uint64_t wall_offset_ns)
{
    *copier = (struct copier){.options = options,
                              .dir_fd = dir_fd,
                              .missed_fd = -1,
                              .shared_fd = -1,
                              .wall_offset_ns = wall_offset_ns};
}

bool copier_is_out_of_time(const struct copier *copier)
{
    return copier->deadline_ns && clock_now_ns(CLOCK_MONOTONIC) > copier->deadline_ns;
}

/* Forgetting everything now and then costs only a second look. */
static bool is_news(struct intern *seen, const char *key)
{
    if (intern_count(seen) >= MAX_REMEMBERED)
        intern_deinit(seen);
    uint32_t count = intern_count(seen);
    return intern_string(seen, key) == count;
}

void copier_list_missed(struct copier *copier, const char *path, const struct build_id *id,
                        const char *reason)
{
    AUTO(buf_deinit) struct buf line = {0};
    missed_object_format(path, id, reason, &line);
    if (!is_news(&copier->listed, buf_string(&line)) ||
        !allowance_take(copier->allowance, line.size, false))
        return;
    if (copier->missed_fd < 0)
        copier->missed_fd = file_create_with_parents(copier->dir_fd, FILE_MISSED);
    int fd = copier->missed_fd;
    if (fd >= 0 && (uint64_t)lseek(fd, 0, SEEK_END) + line.size < MAX_METADATA_BYTES)
        write_fully(fd, line.data, line.size);
}

static bool starts_as_elf(int fd)
{
    char magic[SELFMAG];
    return read_fully_at(fd, magic, SELFMAG, 0) == SELFMAG && !memcmp(magic, ELFMAG, SELFMAG);
}

/* Whether this is a file of the system's packages, and still the same where we would look for it.
 */
static bool will_stay(const struct map_record *map, bool *is_elf)
{
    static const char *const directories[] = {"/usr/", "/lib/",  "/lib32/",    "/lib64/",
                                              "/bin/", "/sbin/", "/nix/store/"};
    bool is_packaged = false;
    for (size_t i = 0; i < ARRAY_SIZE(directories); i++)
        is_packaged |= text_starts_with(map->path, directories[i]);
    if (!is_packaged || text_starts_with(map->path, "/usr/local/") ||
        text_starts_with(map->path, "/usr/src/"))
        return false;
    struct stat status;
    AUTO_CLOSE int fd = file_open_regular(AT_FDCWD, map->path, &status);
    *is_elf = map->build_id.size || starts_as_elf(fd);
    return is_mapped_file(fd, &status, map);
}

static const char *why_no_room(const struct copier *copier, const struct copy *copy)
{
    uint64_t size_bytes = (uint64_t)copy->status.st_size;
    struct statvfs disk;
    if (copy->may_grow && size_bytes > MAX_JIT_BYTES)
        return jit_log_reason(JIT_LOG_OVERSIZED);
    if (copier->used_bytes + size_bytes - copy->replaced_bytes > copier->options->keep_budget_bytes)
        return "it is over the budget (--keep-budget)";
    if (fstatvfs(copier->dir_fd, &disk) == 0 &&
        (uint64_t)disk.f_bavail * disk.f_frsize < 2 * size_bytes + SPARE_DISK_BYTES)
        return "the disk is nearly full";
    return NULL;
}

static bool is_waiting(const struct copier *copier, const char *name)
{
    VEC_EACH (copy, &copier->waiting)
        if (!strcmp(copy->name, name))
            return true;
    return false;
}

static bool link_shared(const struct copier *copier, const char *name)
{
    return copier->shared_fd >= 0 &&
           (share_link(copier->shared_fd, name, copier->dir_fd, name) || errno == EEXIST);
}

static int place_of(const struct copier *copier, const struct copy *copy)
{
    return copier->shared_fd >= 0 && !copy->may_grow ? copier->shared_fd : copier->dir_fd;
}

static void enqueue(struct copier *copier, struct copy copy, const char *path, const char *name)
{
    AUTO_CLOSE int fd = copy.from_fd;
    if (is_waiting(copier, name) || (!copy.may_grow && link_shared(copier, name)))
        return;
    struct stat kept;
    if (fstatat(copier->dir_fd, name, &kept, AT_SYMLINK_NOFOLLOW) == 0) {
        if (!copy.may_grow || (kept.st_size == copy.status.st_size &&
                               timespec_ns(kept.st_mtim) == timespec_ns(copy.status.st_mtim)))
            return;
        copy.replaced_bytes = min_u64((uint64_t)kept.st_size, copier->used_bytes);
    }
    const char *reason = why_no_room(copier, &copy);
    if (!reason && (copier->used_bytes + (uint64_t)copy.status.st_size >
                        (copier->options->max_size_bytes - 1) / 2 ||
                    !allowance_take(copier->allowance,
                                    (uint64_t)copy.status.st_size + 3 * DISK_BLOCK_BYTES, false)))
        reason = "--max-size has no room for it";
    if (reason) {
        copier_list_missed(copier, path, &copy.build_id, reason);
        return;
    }
    while (copier->waiting.count >= MAX_WAITING_COPIES)
        copier_work(copier);
    copy.to_fd = fd = -1;
    copy.path = must_strdup(path);
    copy.name = must_strdup(name);
    copier->used_bytes += (uint64_t)copy.status.st_size;
    vec_push(&copier->waiting, copy);
}

bool copier_offer(struct copier *copier, const struct map_record *map, uint64_t time_ns)
{
    /* An inode says nothing of a file's contents, so only a build-id can settle a file for good. */
    AUTO_FREE char *key = must_asprintf("%s %s", build_id_hex(&map->build_id).text, map->path);
    if (map->build_id.size && intern_find_bytes(&copier->settled, key, strlen(key)) != NO_ID)
        return true;
    bool is_elf = false;
    if (copier->options->keep == KEEP_AUTO && will_stay(map, &is_elf)) {
        is_news(&copier->settled, key);
        return is_elf;
    }
    AUTO_FREE char *known_name =
        map->build_id.size
            ? kept_object_name(&(struct file_identity){.build_id = map->build_id}, KEPT_CODE)
            : NULL;
    if (known_name && link_shared(copier, known_name)) {
        is_news(&copier->settled, key);
        return true;
    }
    struct copy copy = {.build_id = map->build_id};
    AUTO_CLOSE int fd = open_mapped_file(map, &copy.status);
    bool has_changed = fd >= 0 && !map->build_id.size && copy.status.st_nlink &&
                       timespec_ns(copy.status.st_ctim) > time_ns + copier->wall_offset_ns;
    if (fd < 0 || has_changed) {
        copier_list_missed(copier, map->path, &map->build_id, "it was gone, changed or unreadable");
        return map->build_id.size;
    }
    is_news(&copier->settled, key);
    if (!starts_as_elf(fd))
        return false;
    copy.build_id = build_id_from_elf(fd);
    const struct file_identity identity = {copy.build_id, true, (uint64_t)copy.status.st_size,
                                           timespec_ns(copy.status.st_mtim)};
    AUTO_FREE char *name = kept_object_name(&identity, KEPT_CODE);
    copy.from_fd = fd;
    fd = -1;
    enqueue(copier, copy, map->path, name);
    return true;
}

void copier_add_log(struct copier *copier, int fd, const char *name)
{
    struct copy copy = {.may_grow = true};
    while (is_waiting(copier, name)) /* or that shorter copy would stand for this one */
        copier_work(copier);
    if (fstat(fd, &copy.status) < 0 || (copy.from_fd = fcntl(fd, F_DUPFD_CLOEXEC, 0)) < 0)
        copier_list_missed(copier, name, &copy.build_id, strerror(errno));
    else
        enqueue(copier, copy, name, name);
}

bool copier_has_waiting_logs(const struct copier *copier)
{
    VEC_EACH (copy, &copier->waiting)
        if (copy->may_grow)
            return true;
    return false;
}

/* Returns why it failed, or NULL. */
static const char *copy_some(const struct copier *copier, struct copy *copy,
                             const char *partial_name)
{
    uint64_t size_bytes = (uint64_t)copy->status.st_size;
    if (copier_is_out_of_time(copier))
        return "the recording ended first";
    if (copy->to_fd < 0) {
        copy->to_fd = file_create_with_parents(place_of(copier, copy), partial_name);
        if (copy->to_fd >= 0 && ioctl(copy->to_fd, FICLONE, copy->from_fd) == 0)
            copy->done_bytes = size_bytes;
    }
    off_t offset = (off_t)copy->done_bytes;
    if (copy->done_bytes < size_bytes) {
        ssize_t sent = copy->to_fd < 0
                           ? -1
                           : sendfile(copy->to_fd, copy->from_fd, &offset,
                                      min_u64(STEP_BYTES, size_bytes - copy->done_bytes));
        if (sent < 0)
            return strerror(errno);
        copy->done_bytes = sent ? (uint64_t)offset : size_bytes;
    }
    struct stat now;
    bool is_same =
        copy->may_grow || (fstat(copy->from_fd, &now) == 0 && now.st_size == copy->status.st_size &&
                           timespec_ns(now.st_mtim) == timespec_ns(copy->status.st_mtim));
    return is_same ? NULL : "it changed while it was copied";
}

bool copier_work(struct copier *copier)
{
    if (!copier->waiting.count)
        return false;
    /* The one that is nearest its end: most are small, and none should wait behind a giant. */
    struct copy *copy = copier->waiting.items;
    VEC_EACH (other, &copier->waiting)
        if ((uint64_t)other->status.st_size - other->done_bytes <
            (uint64_t)copy->status.st_size - copy->done_bytes)
            copy = other;
    AUTO_FREE char *partial_name = must_asprintf("%s.part", copy->name);
    const char *failure = copy_some(copier, copy, partial_name);
    if (!failure && copy->done_bytes < (uint64_t)copy->status.st_size)
        return true;
    if (!failure) /* so that sources can be told to be newer than the build */
        futimens(copy->to_fd, (struct timespec[]){{.tv_nsec = UTIME_OMIT}, copy->status.st_mtim});
    int place_fd = place_of(copier, copy);
    /* A shared copy is deleted once no segment has it, so the link comes first. */
    if (!failure && place_fd != copier->dir_fd &&
        !share_link(place_fd, partial_name, copier->dir_fd, copy->name))
        failure = strerror(errno);
    if (!failure && !file_rename_below(place_fd, partial_name, copy->name))
        failure = strerror(errno);
    if (failure) {
        copier_list_missed(copier, copy->path, &copy->build_id, failure);
        file_remove_below(place_fd, partial_name);
    }
    copier->used_bytes -= failure ? (uint64_t)copy->status.st_size : copy->replaced_bytes;
    close_pointee(&copy->from_fd);
    close_pointee(&copy->to_fd);
    free(copy->path);
    free(copy->name);
    *copy = copier->waiting.items[--copier->waiting.count];
    return copier->waiting.count;
}

void copier_move_on(struct copier *copier, int dir_fd, uint64_t until_ns)
{
    while ((copier_has_waiting_logs(copier) || clock_now_ns(CLOCK_MONOTONIC) < until_ns) &&
           copier_work(copier))
        continue;
    copier->used_bytes = 0;
    VEC_EACH (copy, &copier->waiting) {
        copier_list_missed(copier, copy->path, &copy->build_id, "the segment ended first");
        copier->used_bytes += (uint64_t)copy->status.st_size;
    }
    copier->dir_fd = dir_fd;
    close_pointee(&copier->missed_fd);
    intern_deinit(&copier->settled);
    intern_deinit(&copier->listed);
}

void copier_deinit(struct copier *copier)
{
    close_pointee(&copier->shared_fd);
    close_pointee(&copier->missed_fd);
    intern_deinit(&copier->settled);
    intern_deinit(&copier->listed);
    vec_deinit(&copier->waiting);
}
