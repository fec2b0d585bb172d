/*
 * Opening files that other processes name. We may be root and they may be hostile, so a path is
 * resolved inside its process's root, follows no link, and must end in a regular file.
 */
#pragma once

#include "format/record.h"

#include <sys/stat.h>

/* `pid` 0 is our own root. Returns -1 on any failure. */
int open_in_root_of(int32_t pid, const char *path, struct stat *status);

/*
 * The file behind a mapping: the mapping's own, or what is at its path for that process or for us.
 * It has the map's build-id, or else its inode. Returns -1 if there is none such.
 */
int open_mapped_file(const struct map_record *map, struct stat *status);
bool is_mapped_file(int fd, const struct stat *status, const struct map_record *map);
