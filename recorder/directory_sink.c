/*
 * A recording as a directory.
 *
 * It is written as DIR.new until the capture has begun, so that a mistake costs nothing; then DIR
 * becomes DIR.old and DIR.new becomes DIR. A recorder holds flock() on its directory throughout.
 * Taking DIR.new before looking at DIR leaves no moment at which two could both go ahead.
 * An empty DIR, which may be a mount point, is used in place.
 */
#include "recorder/sink.h"

#include "common/file.h"
#include "common/text.h"
#include "format/layout.h"
#include "format/metadata.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <unistd.h>

/* DIR.old moves here, inside the new recording, since deleting it may take long. */
#define DISCARDED "discarded"
/* Marks a directory that we made, until it has its features. */
#define STARTING "starting"
#define MAX_RESERVATION_BYTES (32 * MIB)

struct directory_sink {
    struct sink sink;
    char *path, *new_path, *old_path;
    int fd; /* locked */
    bool is_staged, is_committed;
};

enum contents { CONTENTS_ABSENT, CONTENTS_EMPTY, CONTENTS_RECORDING, CONTENTS_FOREIGN };

static struct directory_sink *directory_of(struct sink *sink)
{
    return (struct directory_sink *)sink;
}

static enum contents contents_of(const char *path)
{
    AUTO(string_vec_deinit) string_vec names = {0};
    struct stat status;
    if (lstat(path, &status) < 0 && errno == ENOENT)
        return CONTENTS_ABSENT;
    if (!directory_list(AT_FDCWD, path, &names))
        return CONTENTS_FOREIGN;
    if (!names.count)
        return CONTENTS_EMPTY;
    static const char *const markers[] = {FILE_FEATURES, STARTING};
    for (size_t i = 0; i < ARRAY_SIZE(markers); i++) {
        AUTO_FREE char *marker = must_asprintf("%s/%s", path, markers[i]);
        AUTO(buf_deinit) struct buf text = {0};
        if (stat(marker, &status) == 0 && S_ISREG(status.st_mode) &&
            !failed(file_read(marker, MAX_METADATA_BYTES, &text)) && features_are_ours(&text))
            return CONTENTS_RECORDING;
    }
    return CONTENTS_FOREIGN;
}

static struct error *refuse_foreign(const char *path)
{
    if (faccessat(AT_FDCWD, path, R_OK, AT_EACCESS) < 0 && errno != ENOENT)
        return error_advise(error_errno("cannot use %s", path), "remove it, or choose another -o");
    return error_new("%s exists and is not a dotperf recording; move it away, or choose another -o",
                     path);
}

static struct error *lock(const char *path, const char *shown_path, int *fd)
{
    *fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (*fd < 0)
        return error_errno("cannot open %s", path);
    /* Any other failure means that this file system has no locks. */
    if (flock(*fd, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK)
        return NULL;
    close_pointee(fd);
    return error_new("another recorder is using %s; wait for it, or choose another -o", shown_path);
}

/* Whether `path` may be moved or deleted. */
static struct error *check_replaceable(const char *path)
{
    enum contents contents = contents_of(path);
    if (contents == CONTENTS_FOREIGN)
        return refuse_foreign(path);
    if (contents == CONTENTS_ABSENT)
        return NULL;
    AUTO_CLOSE int fd = -1;
    TRY(lock(path, path, &fd));
    struct stat own, parent;
    if (fstat(fd, &own) == 0 && fstatat(fd, "..", &parent, 0) == 0 && own.st_dev != parent.st_dev)
        return error_new("%s is a mount point, so it cannot be renamed; record into a directory "
                         "inside another, or empty it first",
                         path);
    return NULL;
}

static void remove_contents(int fd)
{
    AUTO(string_vec_deinit) string_vec names = {0};
    directory_list(fd, ".", &names);
    VEC_EACH (name, &names)
        directory_remove(fd, *name);
}

static struct error *claim(struct directory_sink *directory)
{
    enum contents contents = contents_of(directory->path);
    if (contents == CONTENTS_FOREIGN)
        return refuse_foreign(directory->path);
    if (contents == CONTENTS_EMPTY) {
        TRY(lock(directory->path, directory->path, &directory->fd));
        if (contents_of(directory->path) == CONTENTS_EMPTY)
            return NULL;
        close_pointee(&directory->fd); /* another recorder came and went meanwhile */
    }
    if (mkdir(directory->new_path, 0700) < 0 && errno != EEXIST)
        return error_advise(error_errno("cannot create %s", directory->path), "choose another -o");
    AUTO_CLOSE int fd = -1;
    TRY(lock(directory->new_path, directory->path, &fd));
    /* Only what a recorder left when it died before its capture began is ours to clear. */
    if (contents_of(directory->new_path) != CONTENTS_EMPTY) {
        if (contents_of(directory->new_path) != CONTENTS_RECORDING ||
            faccessat(fd, STARTING, F_OK, 0) < 0)
            return error_new("%s is in the way; move it, or choose another -o",
                             directory->new_path);
        remove_contents(fd);
    }
    directory->fd = fd;
    directory->is_staged = true;
    fd = -1;
    TRY(check_replaceable(directory->path));
    return contents == CONTENTS_ABSENT ? NULL : check_replaceable(directory->old_path);
}

static struct error *open_file(struct sink *sink, struct sink_file *file)
{
    file->fd = file_create_with_parents(directory_of(sink)->fd, file->name);
    return file->fd < 0 ? error_errno("cannot create %s/%s", sink->name, file->name) : NULL;
}

static struct error *append(struct sink_file *file, struct iovec *parts, size_t count, size_t size)
{
    /* Allocating ahead saves a fifth of the CPU time. KEEP_SIZE: a kill leaves no tail of zeros. */
    uint64_t end = file->size_bytes + size;
    if (end > file->reserved_bytes && file->size_bytes >= 8 * MIB && !file->sink->allowance) {
        file->reserved_bytes = end + min_u64(end / 4, MAX_RESERVATION_BYTES);
        fallocate(file->fd, FALLOC_FL_KEEP_SIZE, (off_t)file->size_bytes,
                  (off_t)(file->reserved_bytes - file->size_bytes));
    }
    return write_parts(file->fd, parts, count)
               ? NULL
               : error_errno("cannot write %s/%s", file->sink->name, file->name);
}

static void read_on(struct sink_file *file, struct buf *out, size_t most_bytes)
{
    if (file->read_bytes == file->size_bytes)
        return;
    int64_t got = read_fully_at(file->fd, buf_room(out, most_bytes), most_bytes, file->read_bytes);
    out->size += got > 0 ? (size_t)got : 0;
    file->read_bytes += got > 0 ? (uint64_t)got : 0;
}

static void close_file(struct sink_file *file)
{
    off_t end = file->reserved_bytes ? lseek(file->fd, 0, SEEK_CUR) : 0;
    if (end > 0 && ftruncate(file->fd, end) < 0)
        notice("%s/%s keeps some unused disk space", file->sink->name, file->name);
    close_pointee(&file->fd);
}

static struct error *rotate(const struct directory_sink *directory)
{
    if (contents_of(directory->path) == CONTENTS_RECORDING) {
        TRY(check_replaceable(directory->old_path));
        if (renameat(AT_FDCWD, directory->old_path, directory->fd, DISCARDED) < 0 &&
            errno != ENOENT)
            return error_errno("cannot replace %s", directory->old_path);
        if (rename(directory->path, directory->old_path) < 0) {
            struct error *error =
                error_errno("cannot rename %s to %s", directory->path, directory->old_path);
            renameat(directory->fd, DISCARDED, AT_FDCWD, directory->old_path);
            return error;
        }
    }
    if (rename(directory->new_path, directory->path) < 0)
        return error_errno("cannot rename %s to %s", directory->new_path, directory->path);
    return NULL;
}

static struct error *commit(struct sink *sink)
{
    struct directory_sink *directory = directory_of(sink);
    if (directory->is_staged)
        TRY(rotate(directory));
    directory->is_committed = true;
    unlinkat(directory->fd, STARTING, 0);
    return NULL;
}

static void tidy(struct sink *sink)
{
    directory_remove(directory_of(sink)->fd, DISCARDED);
}

static void destroy(struct sink *sink)
{
    struct directory_sink *directory = directory_of(sink);
    if (directory->fd >= 0 && !directory->is_committed) {
        renameat(directory->fd, DISCARDED, AT_FDCWD, directory->old_path);
        remove_contents(directory->fd);
        if (directory->is_staged)
            rmdir(directory->new_path);
    }
    close_pointee(&directory->fd);
    free(directory->path);
    free(directory->new_path);
    free(directory->old_path);
    free(directory);
}

/* The name under which the directory can be renamed: no trailing slash, and no final link or dot.
 */
static char *renamable_path(const char *path)
{
    size_t length = strlen(path);
    while (length > 1 && path[length - 1] == '/')
        length--;
    char *trimmed = must_strndup(path, length);
    struct stat status;
    bool is_indirect = !path_base(trimmed)[strspn(path_base(trimmed), ".")] ||
                       (lstat(trimmed, &status) == 0 && S_ISLNK(status.st_mode));
    char *real = is_indirect ? realpath(trimmed, NULL) : NULL;
    if (real)
        free(trimmed);
    return real ? real : trimmed;
}

static struct error *mark(struct directory_sink *directory)
{
    /* It fails on another user's directory, where the files' own modes must do. */
    fchmod(directory->fd, 0700);
    AUTO(buf_deinit) struct buf marker = {0};
    buf_add_string(&marker, "{\"format\": \"" FORMAT_NAME "\"}\n");
    return sink_put(&directory->sink, STARTING, &marker);
}

struct error *directory_sink_create(const char *path, struct sink **sink)
{
    static const struct sink_operations operations = {open_file, append, read_on, close_file,
                                                      commit,    tidy,   destroy};
    struct directory_sink *directory = must_calloc(1, sizeof(*directory));
    directory->path = renamable_path(path);
    directory->new_path = must_asprintf("%s.new", directory->path);
    directory->old_path = must_asprintf("%s.old", directory->path);
    directory->sink = (struct sink){&operations, directory->path, -1, NULL};
    directory->fd = -1;
    struct error *error = claim(directory);
    if (!error)
        error = mark(directory);
    directory->sink.dir_fd = directory->fd;
    if (error)
        destroy(&directory->sink);
    else
        *sink = &directory->sink;
    return error;
}
