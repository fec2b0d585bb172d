/*
 * The logs that a runtime wrote only because of --runtimes. They are removed once they are copied.
 * Whose a log is shows in its process's arguments and variables, which are read while it lives.
 */
#pragma once

#include "recorder/options.h"

/* Of one process. */
struct leftovers {
    runtime_set runtimes; /* that it has mapped */
    runtime_set unwanted; /* those from which only we asked for a log */
    bool wants_v8_log;
    int tmp_fd, cwd_fd;
};

/* What is taken to hold for a process that ends before it is seen. `parent` may be NULL. */
struct leftovers leftovers_assume(const struct record_options *options,
                                  const struct leftovers *parent);
void leftovers_examine(struct leftovers *leftovers, const struct record_options *options,
                       int32_t pid);
/* The descriptors are of its logs, or -1; only those very files are removed. */
void leftovers_remove(const struct leftovers *leftovers, int32_t own_pid, int map_fd, int dump_fd);
void leftovers_deinit(struct leftovers *leftovers);
