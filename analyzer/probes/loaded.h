/* The program and libraries of a workload, so that a name such as "libc" can mean its own. */
#pragma once

#include "common/environment.h"
#include "recorder/events/target.h"

struct loaded_file {
    char *name; /* without a folder, as the workload knows it */
    char *path; /* that opens it from here, even if it was deleted or is in a container */
};

/* A zeroed one is empty. */
struct loaded_files {
    struct loaded_file *items;
    size_t count, capacity;
};

/* What the tasks of -p and -t have mapped; or else what `command`, if any, will load as it starts.
 */
void loaded_files_list(struct loaded_files *files, const struct target *target,
                       char *const *command, const struct environment *environment);
/* The path of the first whose name is `name`, apart from ".so" and a version; or NULL. */
const char *loaded_files_find(const struct loaded_files *files, const char *name);
void loaded_files_deinit(struct loaded_files *files);

/* Appends each place on PATH where a program of that name might be. */
void list_on_path(const char *name, const struct environment *environment, string_vec *paths);
