#include "common/file.h"

#include "common/text.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

int file_open_regular(int dir_fd, const char *path, struct stat *status)
{
    if (fstatat(dir_fd, path, status, 0) < 0)
        return -1;
    if (S_ISREG(status->st_mode)) {
        int fd = openat(dir_fd, path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
        if (fd < 0 || (fstat(fd, status) == 0 && S_ISREG(status->st_mode)))
            return fd;
        close(fd);
    }
    errno = S_ISDIR(status->st_mode) ? EISDIR : EMEDIUMTYPE;
    return -1;
}

struct error *file_read(const char *path, uint64_t limit_bytes, struct buf *out)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return error_errno("cannot open %s", path);
    struct stat status;
    bool may_fit = fstat(fd, &status) < 0 || (uint64_t)status.st_size <= max_u64(limit_bytes, MIB);
    for (size_t start = out->size; may_fit && out->size - start <= limit_bytes;) {
        char *room = buf_room(out, 4096);
        ssize_t got = read(fd, room, out->capacity - out->size);
        if (got == 0)
            return NULL;
        if (got > 0)
            out->size += (size_t)got;
        else if (errno != EINTR)
            return error_errno("cannot read %s", path);
    }
    struct error *error =
        error_new("%s is larger than the limit of %" PRIu64 " MiB", path, limit_bytes / MIB);
    error->errnum = EFBIG;
    return error;
}

static __attribute__((format(printf, 1, 0))) char *text_of(const char *format, va_list arguments)
{
    AUTO(buf_deinit) struct buf path = {0}, contents = {0};
    buf_vprintf(&path, format, arguments);
    struct error *error = file_read(buf_string(&path), MIB, &contents);
    if (!error)
        return must_strdup(text_trim(buf_string(&contents)));
    int errnum = error->errnum;
    error_free(error);
    errno = errnum;
    return NULL;
}

char *file_text(const char *path_format, ...)
{
    va_list arguments;
    va_start(arguments, path_format);
    char *text = text_of(path_format, arguments);
    va_end(arguments);
    return text;
}

int64_t file_number(int64_t fallback, const char *path_format, ...)
{
    va_list arguments;
    va_start(arguments, path_format);
    AUTO_FREE char *text = text_of(path_format, arguments);
    va_end(arguments);
    if (!text)
        return fallback;
    char *end;
    int64_t number = strtoll(text, &end, 10);
    return end > text ? number : fallback;
}

int64_t read_fully_at(int fd, void *bytes, size_t size, uint64_t offset)
{
    size_t done = 0;
    while (done < size) {
        ssize_t got = pread(fd, (char *)bytes + done, size - done, (off_t)(offset + done));
        if (got == 0)
            break;
        if (got > 0)
            done += (size_t)got;
        else if (errno != EINTR)
            return -1;
    }
    return (int64_t)done;
}

bool write_parts(int fd, struct iovec *parts, size_t count)
{
    for (size_t done = 0;;) {
        for (; count && done >= parts->iov_len; parts++, count--)
            done -= parts->iov_len;
        if (!count)
            return true;
        parts->iov_base = (char *)parts->iov_base + done;
        parts->iov_len -= done;
        ssize_t written = writev(fd, parts, (int)count);
        if (written < 0 && errno != EINTR)
            return false;
        done = written < 0 ? 0 : (size_t)written;
    }
}

bool write_fully(int fd, const void *bytes, size_t size)
{
    return write_parts(fd, &(struct iovec){(void *)bytes, size}, 1);
}

const char *advice_on_file_size(void)
{
    struct rlimit limit;
    return getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY
               ? "raise the limit on file size (ulimit -f)"
               : "use a file system that allows larger files";
}

int file_open_parent(int dir_fd, const char *path, bool creates)
{
    const int flags = O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC;
    int fd = openat(dir_fd, ".", flags);
    for (const char *slash; fd >= 0 && (slash = strchr(path, '/')); path = slash + 1) {
        AUTO_FREE char *name = must_strndup(path, (size_t)(slash - path));
        AUTO_CLOSE int parent_fd = fd;
        fd = openat(parent_fd, name, flags);
        if (fd < 0 && errno == ENOENT && creates &&
            (mkdirat(parent_fd, name, 0700) == 0 || errno == EEXIST))
            fd = openat(parent_fd, name, flags);
    }
    return fd;
}

int file_create_with_parents(int dir_fd, const char *path)
{
    AUTO_CLOSE int parent_fd = file_open_parent(dir_fd, path, true);
    return parent_fd < 0
               ? -1
               : openat(parent_fd, path_base(path), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
}

bool file_rename_below(int dir_fd, const char *from, const char *to)
{
    AUTO_CLOSE int parent_fd = file_open_parent(dir_fd, from, false);
    return parent_fd >= 0 && renameat(parent_fd, path_base(from), parent_fd, path_base(to)) == 0;
}

bool file_remove_below(int dir_fd, const char *path)
{
    AUTO_CLOSE int parent_fd = file_open_parent(dir_fd, path, false);
    return parent_fd >= 0 && unlinkat(parent_fd, path_base(path), 0) == 0;
}

int compare_names(const void *a, const void *b)
{
    return strverscmp(*(char *const *)a, *(char *const *)b);
}

bool directory_list(int dir_fd, const char *path, string_vec *names)
{
    int fd = openat(dir_fd, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *directory = fd < 0 ? NULL : fdopendir(fd);
    if (!directory) {
        close_pointee(&fd);
        return false;
    }
    for (const struct dirent *entry; (entry = readdir(directory));)
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            vec_push(names, must_strdup(entry->d_name));
    closedir(directory);
    vec_sort(names, compare_names);
    return true;
}

bool directory_remove(int dir_fd, const char *path)
{
    /* Both fail with EBUSY on a mount point, which ends the descent. */
    if (unlinkat(dir_fd, path, 0) == 0 || errno == ENOENT ||
        unlinkat(dir_fd, path, AT_REMOVEDIR) == 0)
        return true;
    if (errno != ENOTEMPTY && errno != EEXIST)
        return false;
    AUTO_CLOSE int fd = openat(dir_fd, path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    AUTO(string_vec_deinit) string_vec names = {0};
    if (fd < 0 || !directory_list(fd, ".", &names))
        return false;
    VEC_EACH (name, &names)
        directory_remove(fd, *name);
    return unlinkat(dir_fd, path, AT_REMOVEDIR) == 0;
}
