/* Whole reads and writes, and directory listings. */
#pragma once

#include "common/buf.h"
#include "common/error.h"
#include "common/vec.h"

#include <sys/stat.h>
#include <sys/uio.h>

/*
 * Opens a path that came from a recording. Anything but a regular file is refused without being
 * opened, so a FIFO cannot block us and a device is not touched. Returns -1 and sets errno.
 */
int file_open_regular(int dir_fd, const char *path, struct stat *status);

/*
 * Appends a file of at most `limit_bytes`; a larger one gives an error whose errnum is EFBIG. It
 * works for /proc and /sys, whose sizes mean nothing.
 */
MUST_CHECK struct error *file_read(const char *path, uint64_t limit_bytes, struct buf *out);
/* A small file's text, trimmed, for the caller to free; NULL with errno set if it is unreadable. */
char *file_text(const char *path_format, ...) PRINTF_LIKE(1);
/* The number in a small file, or `fallback`. */
int64_t file_number(int64_t fallback, const char *path_format, ...) PRINTF_LIKE(2);

/* Reads `size` bytes, fewer only at the end of the file. Returns the count, or -1 with errno. */
int64_t read_fully_at(int fd, void *bytes, size_t size, uint64_t offset);
/* False with errno set. `parts` is used up. */
bool write_parts(int fd, struct iovec *parts, size_t count);
bool write_fully(int fd, const void *bytes, size_t size);

/*
 * Paths below a folder that we fill, which may be another user's. No link is followed on the way.
 * They return -1 or false, and set errno.
 */
/* The folder that holds `path`, as an O_PATH descriptor. */
int file_open_parent(int dir_fd, const char *path, bool creates);
/* Creates a private file, which must not exist, and its folders. */
int file_create_with_parents(int dir_fd, const char *path);
/* Both paths are in one folder. */
bool file_rename_below(int dir_fd, const char *from, const char *to);
bool file_remove_below(int dir_fd, const char *path);

/* What helps after a write has failed with EFBIG. */
const char *advice_on_file_size(void);

/* For sorting a string_vec, with numbers in their order. */
int compare_names(const void *a, const void *b);
/* Appends a directory's names, sorted, without "." and "..". False with errno set. */
bool directory_list(int dir_fd, const char *path, string_vec *names);
/* Removes a tree, following no link and entering no other file system. */
bool directory_remove(int dir_fd, const char *path);

static inline uint64_t timespec_ns(struct timespec time)
{
    return (uint64_t)time.tv_sec * NS_PER_SECOND + (uint64_t)time.tv_nsec;
}
