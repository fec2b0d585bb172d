/*
 * A recording as a directory.
 *
 * It is written as DIR.new until the capture has begun, so that a mistake costs nothing; then DIR
 * becomes DIR.old and DIR.new becomes DIR. A recorder holds flock() on its directory throughout.
 * Taking DIR.new before looking at DIR leaves no moment at which two could both go ahead.
 * An empty DIR, which may be a mount point, is used in place. So is a named folder of segments.
 */
#include "recorder/sink.h"

#include "common/file.h"
#include "common/place.h"
#include "common/text.h"
#include "format/layout.h"
#include "format/segments.h"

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
    const struct environment *environment;
    struct place place;
    char *path, *new_path, *old_path; /* all in the place's folder */
    int fd;                           /* locked */
    bool is_staged, is_committed;
};

enum contents { CONTENTS_ABSENT, CONTENTS_EMPTY, CONTENTS_RECORDING, CONTENTS_FOREIGN };

static struct directory_sink *directory_of(struct sink *sink)
{
    return (struct directory_sink *)sink;
}

static enum contents contents_at(int dir_fd, const char *name)
{
    AUTO(string_vec_deinit) string_vec names = {0};
    struct stat status;
    if (fstatat(dir_fd, name, &status, AT_SYMLINK_NOFOLLOW) < 0 && errno == ENOENT)
        return CONTENTS_ABSENT;
    if (!directory_list(dir_fd, name, &names))
        return CONTENTS_FOREIGN;
    if (!names.count)
        return CONTENTS_EMPTY;
    static const char *const markers[] = {FILE_FEATURES, STARTING};
    for (size_t i = 0; i < ARRAY_SIZE(markers); i++) {
        AUTO_FREE char *marker = must_asprintf("%s/%s", name, markers[i]);
        AUTO_CLOSE int fd = file_open_regular(dir_fd, marker, &status);
        if (fd < 0 || (uint64_t)status.st_size > MAX_METADATA_BYTES)
            continue;
        AUTO(buf_deinit) struct buf text = {0};
        size_t size = (size_t)status.st_size;
        text.size =
            read_fully_at(fd, buf_room(&text, size + 1), size, 0) == status.st_size ? size : 0;
        if (features_are_ours(&text))
            return CONTENTS_RECORDING;
    }
    return CONTENTS_FOREIGN;
}

static enum contents contents_of(const struct directory_sink *directory, const char *path)
{
    return contents_at(directory->place.dir_fd, path_base(path));
}

static struct error *refuse_foreign(const struct directory_sink *directory, const char *path)
{
    if (faccessat(directory->place.dir_fd, path_base(path), R_OK, AT_EACCESS) < 0 &&
        errno != ENOENT)
        return error_advise(error_errno("cannot use %s", path), "remove it, or choose another -o");
    return error_new("%s exists and is not a dotperf recording; move it away, or choose another -o",
                     path);
}

static struct error *check_not_planted(const struct directory_sink *directory, const char *path)
{
    struct stat status;
    return fstatat(directory->place.dir_fd, path_base(path), &status, AT_SYMLINK_NOFOLLOW) == 0
               ? place_check(&directory->place, &status, path)
               : NULL;
}

static struct error *refuse_obstacle(const char *path)
{
    return error_new("%s is in the way; move it, or choose another -o", path);
}

/* The caller closes `fd`, also after a failure. */
static struct error *lock(const struct directory_sink *directory, const char *path, int flags,
                          int *fd)
{
    struct stat status;
    *fd = openat(directory->place.dir_fd, path_base(path),
                 flags | O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (*fd < 0 || fstat(*fd, &status) < 0)
        return errno == ENOTDIR || errno == ELOOP
                   ? refuse_obstacle(path)
                   : error_advise(error_errno("cannot open %s", path), "choose another -o");
    TRY(place_check(&directory->place, &status, path));
    if ((status.st_mode & S_ISVTX) && (status.st_mode & S_IWOTH))
        return error_new("%s is a shared folder; choose another -o, such as %s/perf", path, path);
    /* Any other failure means that this file system has no locks. */
    if (flock(*fd, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK)
        return NULL;
    return error_new("another recorder is using %s; wait for it, or choose another -o",
                     path == directory->new_path ? directory->path : path);
}

/* Whether `path` may be moved or deleted. */
static struct error *check_replaceable(const struct directory_sink *directory, const char *path)
{
    TRY(check_not_planted(directory, path));
    enum contents contents = contents_of(directory, path);
    if (contents == CONTENTS_FOREIGN)
        return refuse_foreign(directory, path);
    if (contents == CONTENTS_ABSENT)
        return NULL;
    AUTO_CLOSE int fd = -1;
    TRY(lock(directory, path, 0, &fd));
    if (folder_kind_at(fd, ".") == FOLDER_NAMED)
        return error_new("%s holds the segments of a rotating recorder, and is never replaced; "
                         "go on in it with --rotate and -o, or choose another -o",
                         path);
    struct stat own, parent;
    if (fstat(fd, &own) == 0 && fstatat(fd, "..", &parent, 0) == 0 && own.st_dev != parent.st_dev)
        return error_new("%s is a mount point, so it cannot be renamed; %s", path,
                         path == directory->path
                             ? "record into a directory inside another, or empty it first"
                             : "choose another -o");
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
    AUTO_CLOSE int fd = -1;
    enum contents contents = contents_of(directory, directory->path);
    if (contents == CONTENTS_FOREIGN)
        return refuse_foreign(directory, directory->path);
    if (contents == CONTENTS_EMPTY) {
        TRY(lock(directory, directory->path, O_NOFOLLOW, &fd));
        if (contents_of(directory, directory->path) == CONTENTS_EMPTY) {
            directory->fd = fd;
            fd = -1;
            return NULL;
        }
        close_pointee(&fd); /* another recorder came and went meanwhile */
    }
    if (mkdirat(directory->place.dir_fd, path_base(directory->new_path), 0700) < 0 &&
        errno != EEXIST)
        return error_advise(error_errno("cannot create %s", directory->path), "choose another -o");
    TRY(check_not_planted(directory, directory->new_path));
    TRY(lock(directory, directory->new_path, O_NOFOLLOW, &fd));
    /* Only what a recorder left when it died before its capture began is ours to clear. */
    enum contents left = contents_at(fd, ".");
    if (left != CONTENTS_EMPTY &&
        (left != CONTENTS_RECORDING || faccessat(fd, STARTING, F_OK, 0) < 0))
        return refuse_obstacle(directory->new_path);
    remove_contents(fd);
    directory->fd = fd;
    directory->is_staged = true;
    fd = -1;
    TRY(check_replaceable(directory, directory->path));
    return contents == CONTENTS_ABSENT ? NULL : check_replaceable(directory, directory->old_path);
}

static struct error *claim_named_folder(struct directory_sink *directory)
{
    if (contents_of(directory, directory->path) != CONTENTS_RECORDING)
        return claim(directory);
    AUTO_CLOSE int fd = -1;
    TRY(lock(directory, directory->path, O_NOFOLLOW, &fd));
    bool has_features = faccessat(fd, FILE_FEATURES, F_OK, 0) == 0;
    if (has_features && folder_kind_at(fd, ".") == NOT_A_FOLDER)
        return error_new("%s is a recording that does not rotate, or a newer dotperf's; move it "
                         "away, or choose another -o",
                         directory->path);
    directory->fd = fd;
    directory->is_committed = true;
    fd = -1;
    return NULL;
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

static size_t read_file(struct sink_file *file, void *bytes, size_t most_bytes, uint64_t offset)
{
    int64_t got =
        offset == file->size_bytes ? 0 : read_fully_at(file->fd, bytes, most_bytes, offset);
    return got > 0 ? (size_t)got : 0;
}

static void close_file(struct sink_file *file)
{
    off_t end = file->reserved_bytes ? lseek(file->fd, 0, SEEK_CUR) : 0;
    if (end > 0 && ftruncate(file->fd, end) < 0)
        environment_log(directory_of(file->sink)->environment, NULL,
                        "%s/%s keeps some unused disk space", file->sink->name, file->name);
    close_pointee(&file->fd);
}

static struct error *move(const struct directory_sink *directory, const char *from, const char *to)
{
    int dir_fd = directory->place.dir_fd;
    return renameat(dir_fd, path_base(from), dir_fd, path_base(to)) < 0
               ? error_advise(error_errno("cannot rename %s to %s", from, to), "choose another -o")
               : NULL;
}

static struct error *rotate(const struct directory_sink *directory)
{
    TRY(check_not_planted(directory, directory->path));
    if (contents_of(directory, directory->path) == CONTENTS_RECORDING) {
        TRY(check_replaceable(directory, directory->old_path));
        if (renameat(directory->place.dir_fd, path_base(directory->old_path), directory->fd,
                     DISCARDED) < 0 &&
            errno != ENOENT)
            return error_advise(error_errno("cannot replace %s", directory->old_path),
                                "choose another -o");
        TRY(move(directory, directory->path, directory->old_path));
    }
    return move(directory, directory->new_path, directory->path);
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
        renameat(directory->fd, DISCARDED, directory->place.dir_fd, path_base(directory->old_path));
        remove_contents(directory->fd);
        if (directory->is_staged)
            unlinkat(directory->place.dir_fd, path_base(directory->new_path), AT_REMOVEDIR);
    }
    flock(directory->fd, LOCK_UN); /* a child that the host has forked shares the lock */
    close_pointee(&directory->fd);
    place_deinit(&directory->place);
    free(directory->new_path);
    free(directory->old_path);
    free(directory);
}

/* Finds the name under which the directory can be renamed, which "." and ".." are not. */
static struct error *find(struct directory_sink *directory, const char *path)
{
    struct place *place = &directory->place;
    TRY(place_find(place, path, directory->environment));
    bool is_indirect = place->is_descriptor || !place->name[strspn(place->name, ".")];
    AUTO_FREE char *real = is_indirect ? realpath(place->path, NULL) : NULL;
    if (real) {
        place_deinit(place);
        TRY(place_find(place, real, directory->environment));
    }
    directory->path = place->path;
    directory->new_path = must_asprintf("%s.new", place->path);
    directory->old_path = must_asprintf("%s.old", place->path);
    return NULL;
}

static struct error *mark(struct directory_sink *directory)
{
    /* It fails on another user's directory, where the files' own modes must do. */
    fchmod(directory->fd, 0700);
    AUTO(buf_deinit) struct buf marker = {0};
    buf_add_string(&marker, "{\"format\": \"" FORMAT_NAME "\"}\n");
    return sink_put(&directory->sink, STARTING, &marker);
}

static struct error *mark_folder(struct directory_sink *directory, enum folder_kind kind)
{
    AUTO(buf_deinit) struct buf marker = {0};
    folder_marker_format(kind, &marker);
    return folder_kind_at(directory->fd, ".") == kind
               ? NULL
               : sink_replace(&directory->sink, FILE_FEATURES, &marker);
}

static struct directory_sink *allocate(const struct environment *environment)
{
    static const struct sink_operations operations = {open_file, append, read_file, close_file,
                                                      commit,    tidy,   destroy};
    struct directory_sink *directory = must_malloc(sizeof(*directory));
    *directory = (struct directory_sink){
        .sink = {&operations, NULL, -1, NULL}, .environment = environment, .fd = -1};
    return directory;
}

static struct error *create(const char *path, enum folder_kind kind,
                            const struct environment *environment, struct sink **sink)
{
    struct directory_sink *directory = allocate(environment);
    struct error *error = find(directory, path);
    directory->sink.name = directory->path;
    if (!error)
        error = kind == FOLDER_NAMED ? claim_named_folder(directory) : claim(directory);
    directory->sink.dir_fd = directory->fd;
    if (!error && !directory->is_committed)
        error = mark(directory);
    if (!error && kind != NOT_A_FOLDER)
        error = mark_folder(directory, kind);
    if (error)
        destroy(&directory->sink);
    else
        *sink = &directory->sink;
    return error;
}

struct error *directory_sink_create(const char *path, const struct environment *environment,
                                    struct sink **sink)
{
    return create(path, NOT_A_FOLDER, environment, sink);
}

struct error *folder_sink_create(const char *path, bool is_named,
                                 const struct environment *environment, struct sink **sink)
{
    return create(path, is_named ? FOLDER_NAMED : FOLDER_REPLACEABLE, environment, sink);
}

void directory_remove_recording(const char *path, const struct environment *environment)
{
    struct directory_sink *directory = allocate(environment);
    if (!failed(find(directory, path)) && !failed(check_replaceable(directory, directory->path)))
        directory_remove(directory->place.dir_fd, path_base(directory->path));
    destroy(&directory->sink);
}

struct error *segment_sink_create(struct sink *folder, struct sink **sink)
{
    struct directory_sink *directory = allocate(directory_of(folder)->environment);
    directory->place.dir_fd = fcntl(folder->dir_fd, F_DUPFD_CLOEXEC, 0);
    directory->sink.name = directory->new_path = must_asprintf("%s/" DIR_NEXT, folder->name);
    directory->old_path = must_strdup(directory->new_path);
    directory->place.path = must_strdup(directory->new_path);
    directory->is_staged = true;
    *sink = &directory->sink;
    if (mkdirat(directory->place.dir_fd, DIR_NEXT, 0700) < 0)
        return error_advise(error_errno("cannot create %s", directory->new_path),
                            errno == EEXIST ? "move it away"
                                            : "free some space, or choose another -o");
    directory->sink.dir_fd = directory->fd =
        openat(folder->dir_fd, DIR_NEXT, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (directory->fd < 0)
        return error_errno("cannot open %s", directory->new_path);
    flock(directory->fd, LOCK_EX | LOCK_NB); /* it tells readers that the segment still grows */
    return NULL;
}

struct error *segment_sink_publish(struct sink *sink, const char *name)
{
    struct directory_sink *directory = directory_of(sink);
    int length = (int)(strlen(directory->new_path) - strlen(DIR_NEXT));
    free(directory->place.path);
    directory->path = directory->place.path =
        must_asprintf("%.*s%s", length, directory->new_path, name);
    TRY(move(directory, directory->new_path, directory->path));
    directory->is_committed = true;
    sink->name = directory->path;
    return NULL;
}
