#include "common/place.h"

#include "common/file.h"
#include "common/text.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <sys/vfs.h>
#include <time.h>
#include <unistd.h>

#define ADVICE "choose another -o"

enum { MAX_LINKS = 40, MAX_NAME_TRIES = 100 };

uid_t sudo_user(const struct environment *environment)
{
    const char *invoker = geteuid() == 0 ? environment_variable(environment, "SUDO_UID") : NULL;
    return invoker ? (uid_t)strtoul(invoker, NULL, 10) : 0;
}

bool user_is_stranger(uid_t uid, uid_t trusted)
{
    return uid != 0 && uid != geteuid() && uid != trusted;
}

static bool is_same_file(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

/* A team may replace each other's results in its own folder, but not redirect them. */
static bool is_shared(const struct stat *folder, const struct stat *entry)
{
    return (folder->st_mode & S_IWOTH) ||
           ((folder->st_mode & S_IWGRP) &&
            ((folder->st_mode & S_ISVTX) || S_ISLNK(entry->st_mode)));
}

static bool is_planted(const struct place *place, struct stat entry)
{
    int dir_fd = place->dir_fd;
    AUTO_CLOSE int above_fd = -1;
    while (user_is_stranger(entry.st_uid, place->sudo_user)) {
        struct stat folder;
        if (fstat(dir_fd, &folder) < 0 || is_same_file(&folder, &entry))
            return false;
        if (is_shared(&folder, &entry) && folder.st_uid != entry.st_uid)
            return true;
        dir_fd = openat(dir_fd, "..", O_PATH | O_CLOEXEC);
        close_pointee(&above_fd);
        above_fd = dir_fd;
        entry = folder;
    }
    return false;
}

struct error *place_check(const struct place *place, const struct stat *status, const char *path)
{
    if (!is_planted(place, *status))
        return NULL;
    return error_new("%s is a %s of another user (uid %u) in a shared folder, so it is not safe to "
                     "write there; " ADVICE,
                     path,
                     S_ISLNK(status->st_mode)   ? "link"
                     : S_ISDIR(status->st_mode) ? "folder"
                                                : "file",
                     status->st_uid);
}

/* A hard link has its file's owner, whoever made it. */
static struct error *check_single_name(const struct place *place)
{
    struct stat folder;
    if (place->status.st_nlink < 2 || S_ISDIR(place->status.st_mode) ||
        fstat(place->dir_fd, &folder) < 0 ||
        !(is_shared(&folder, &place->status) ||
          is_planted(place, (struct stat){.st_uid = folder.st_uid})))
        return NULL;
    return error_new("%s is a hard link in a shared folder, which another user may have made, so "
                     "it is not safe to write there; " ADVICE,
                     place->path);
}

static struct error *cannot_create(const char *path)
{
    return error_advise(error_errno("cannot create %s", path), ADVICE);
}

struct walk {
    const char *whole;
    struct buf done; /* the path of the folder that has been reached, with its slash */
    char *rest;      /* of the path, within `text` */
    char *text;
    int links;
};

static void walk_deinit(struct walk *walk)
{
    buf_deinit(&walk->done);
    free(walk->text);
}

static void enter(struct place *place, int *fd)
{
    close_pointee(&place->dir_fd);
    place->dir_fd = *fd;
    *fd = -1;
}

/* Puts `path` in front of what is left to walk. */
static void divert(struct place *place, struct walk *walk, const char *path)
{
    char *text = must_asprintf("%s%s", path, walk->rest ? walk->rest : "");
    free(walk->text);
    walk->rest = walk->text = text;
    if (*path != '/')
        return;
    int root_fd = open("/", O_PATH | O_CLOEXEC);
    enter(place, &root_fd);
    walk->done.size = 0;
    buf_add_char(&walk->done, '/');
}

/*
 * A link in /proc can lead where its text does not: to a pipe, or into a container. Such a one is
 * left to the kernel, and `fd` and the place's status become those of its target.
 */
static bool follow_in_proc(struct place *place, const char *text, int *fd)
{
    struct statfs system;
    struct stat target, named;
    if (fstatfs(place->dir_fd, &system) < 0 || system.f_type != PROC_SUPER_MAGIC ||
        fstatat(place->dir_fd, place->name, &target, 0) < 0 ||
        (S_ISREG(target.st_mode) && stat(text, &named) == 0 && is_same_file(&named, &target)))
        return false;
    close_pointee(fd);
    *fd = openat(place->dir_fd, place->name, O_PATH | O_CLOEXEC);
    place->status = target;
    return true;
}

static struct error *step(struct place *place, struct walk *walk, bool *is_done)
{
    walk->rest += strspn(walk->rest, "/");
    int length = (int)strcspn(walk->rest, "/");
    free(place->path);
    place->path = must_asprintf("%s%.*s", buf_string(&walk->done), length ? length : 1,
                                length ? walk->rest : ".");
    place->name = place->path + walk->done.size;
    place->status = (struct stat){0};
    place->is_descriptor = false;
    walk->rest += length;
    place->wants_folder = *walk->rest;
    *is_done = !walk->rest[strspn(walk->rest, "/")];

    AUTO_CLOSE int fd = openat(place->dir_fd, place->name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0 || fstat(fd, &place->status) < 0)
        return *is_done && errno == ENOENT ? NULL : cannot_create(walk->whole);
    if (*is_done || S_ISLNK(place->status.st_mode))
        TRY(place_check(place, &place->status, place->path));
    if (S_ISLNK(place->status.st_mode)) {
        TRY(check_single_name(place));
        char text[PATH_MAX + 1] = "";
        errno = ELOOP;
        if (++walk->links > MAX_LINKS || readlinkat(fd, "", text, PATH_MAX) < 0)
            return cannot_create(walk->whole);
        place->is_descriptor = follow_in_proc(place, text, &fd);
        if (!place->is_descriptor) {
            divert(place, walk, text);
            *is_done = false;
            return NULL;
        }
    }
    if (!*is_done) {
        enter(place, &fd);
        buf_printf(&walk->done, "%s/", place->name);
    }
    return NULL;
}

struct error *place_find(struct place *place, const char *path,
                         const struct environment *environment)
{
    *place = (struct place){.sudo_user = sudo_user(environment),
                            .path = must_strdup(path),
                            .dir_fd = open(".", O_PATH | O_CLOEXEC)};
    if (!*path)
        return error_usage("the name of the output is empty; " ADVICE);
    if (place->dir_fd < 0 && *path != '/')
        return cannot_create(path);
    AUTO(walk_deinit) struct walk walk = {.whole = path};
    divert(place, &walk, path);
    for (bool is_done = false; !is_done;)
        TRY(step(place, &walk, &is_done));
    return NULL;
}

struct error *place_open(const struct place *place, int flags, int *fd)
{
    TRY(check_single_name(place));
    flags |= O_WRONLY | O_CLOEXEC | O_NOCTTY | (place->is_descriptor ? 0 : O_NOFOLLOW) |
             (place->status.st_mode ? 0 : O_CREAT | O_EXCL);
    errno = EISDIR;
    *fd = place->wants_folder ? -1 : openat(place->dir_fd, place->name, flags & ~O_TRUNC, 0666);
    struct stat opened;
    if (*fd < 0 || fstat(*fd, &opened) < 0)
        return cannot_create(place->path);
    if (place->status.st_mode && !is_same_file(&opened, &place->status)) {
        close_pointee(fd);
        return error_new("%s was replaced while it was being opened; " ADVICE, place->path);
    }
    return (flags & O_TRUNC) && S_ISREG(opened.st_mode) && ftruncate(*fd, 0) < 0
               ? cannot_create(place->path)
               : NULL;
}

struct error *place_create_beside(const struct place *place, char **name, int *fd)
{
    *fd = -1;
    errno = place->wants_folder ? EISDIR : EEXIST;
    for (int try = 0; *fd < 0 && errno == EEXIST && try < MAX_NAME_TRIES; try++) {
        free(*name);
        *name = must_asprintf("%.200s.%08x", place->name, (uint32_t)clock_now_ns(CLOCK_MONOTONIC));
        *fd = openat(place->dir_fd, *name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    }
    return *fd < 0 ? cannot_create(place->path) : NULL;
}

void place_deinit(struct place *place)
{
    if (place->path)
        close_pointee(&place->dir_fd);
    free(place->path);
    *place = (struct place){0};
}
