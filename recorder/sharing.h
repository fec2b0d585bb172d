/* Giving one recording the files of another that the same recorder wrote. Both are directories. */
#pragma once

#include "recorder/sink.h"

/* Appends the bytes from `begin` up to `end` at most of a file, if it is there. */
MUST_CHECK struct error *share_range(const struct sink *from, const char *name, uint64_t begin,
                                     uint64_t end, struct sink_file *to);
/* Makes a hard link, and its folders. It is only for files that never change in place. */
bool share_link(int from_fd, const char *from, int to_fd, const char *to);
/* Puts such a link in the place of a file that has the same bytes. */
void share_if_equal(int from_fd, const char *from, int to_fd, const char *to);
/* Links the files at or below `path`, and copies those that may still grow. */
MUST_CHECK struct error *share_tree(const struct sink *from, const char *path, struct sink *to);
