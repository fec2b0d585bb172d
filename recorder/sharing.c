#include "recorder/sharing.h"

#include "common/file.h"
#include "common/text.h"
#include "format/layout.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#define COPY_BYTES (64 * KIB)

struct error *share_range(const struct sink *from, const char *name, uint64_t begin, uint64_t end,
                          struct sink_file *to)
{
    if (begin == end)
        return NULL;
    AUTO_CLOSE int fd = openat(from->dir_fd, name, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return errno == ENOENT ? NULL : error_errno("cannot read %s/%s", from->name, name);
    AUTO_FREE char *bytes = must_malloc(COPY_BYTES);
    for (int64_t got = COPY_BYTES; (uint64_t)got == COPY_BYTES && begin < end;
         begin += COPY_BYTES) {
        got = read_fully_at(fd, bytes, min_u64(COPY_BYTES, end - begin), begin);
        if (got < 0)
            return error_errno("cannot read %s/%s", from->name, name);
        TRY(sink_append(to, bytes, (size_t)got));
    }
    return NULL;
}

bool share_link(int from_fd, const char *from, int to_fd, const char *to)
{
    struct stat status;
    AUTO_CLOSE int source_fd = file_open_parent(from_fd, from, false);
    if (fstatat(source_fd, path_base(from), &status, AT_SYMLINK_NOFOLLOW) < 0)
        return false;
    AUTO_CLOSE int target_fd = file_open_parent(to_fd, to, true);
    return linkat(source_fd, path_base(from), target_fd, path_base(to), 0) == 0;
}

static bool have_same_bytes(int left_fd, int right_fd)
{
    AUTO_FREE char *left = must_malloc(COPY_BYTES), *right = must_malloc(COPY_BYTES);
    for (uint64_t at = 0;; at += COPY_BYTES) {
        int64_t got = read_fully_at(left_fd, left, COPY_BYTES, at);
        if (got < 0 || read_fully_at(right_fd, right, COPY_BYTES, at) != got ||
            memcmp(left, right, (size_t)got) != 0)
            return false;
        if (!got)
            return true;
    }
}

void share_if_equal(int from_fd, const char *from, int to_fd, const char *to)
{
    struct stat status;
    AUTO_CLOSE int source_fd = file_open_regular(from_fd, from, &status),
                   target_fd = file_open_regular(to_fd, to, &status);
    AUTO_FREE char *partial = must_asprintf("%s.part", to);
    if (!have_same_bytes(source_fd, target_fd) || !share_link(from_fd, from, to_fd, partial))
        return;
    file_rename_below(to_fd, partial, to);
    file_remove_below(to_fd, partial);
}

struct error *share_tree(const struct sink *from, const char *path, struct sink *to)
{
    AUTO(string_vec_deinit) string_vec names = {0};
    if (directory_list(from->dir_fd, path, &names)) {
        VEC_EACH (name, &names) {
            AUTO_FREE char *inner = must_asprintf("%s/%s", path, *name);
            TRY(share_tree(from, inner, to));
        }
        return NULL;
    }
    bool is_fixed = strchr(path, '/') && strcmp(path, FILE_OBJECT_INDEX) != 0 &&
                    strcmp(path, FILE_MISSED) != 0 && !text_ends_with(path, FILE_IDS);
    if (errno != ENOTDIR || text_ends_with(path, ".part") ||
        (is_fixed && share_link(from->dir_fd, path, to->dir_fd, path)))
        return NULL;
    AUTO(sink_close) struct sink_file file = {0};
    TRY(sink_open(to, &file, "%s", path));
    return share_range(from, path, 0, UINT64_MAX, &file);
}
