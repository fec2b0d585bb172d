/* The critical path as lines: one for each long step, and one for the short ones between two. */
#pragma once

#include "analyzer/derived/interval.h"
#include "analyzer/profile/profile.h"

struct path_line {
    uint64_t from_ns, until_ns;
    uint32_t first_step, steps, guesses;
    uint64_t blocked_ns, runnable_ns, lost_ns; /* for the rest, it was running */
    uint64_t passing_ns; /* of samples and waits that --focus and --ignore keep */

    /* Of a long step: its thread, and the system call of its longest wait, or NULL. */
    bool is_long;
    int32_t tid;
    char *syscall;
    uint64_t longest_wait_ns;

    /* The command with most of its time, and the function with most of its samples, or NO_ID. */
    uint32_t comm; /* in the machine's names */
    uint32_t function;
    uint64_t function_ns;
};

/* A zeroed one is ready, and gives each step a line. */
struct path_lines {
    double least_percent; /* of the path, for a step to be long */
    uint64_t from_ns, until_ns;
    VEC(struct path_line) lines;
    struct map64 line_of_step;
    VEC(bool) is_guess; /* by step */
};

/* A listener for INTERVAL_STEP, whose context is a struct path_lines. */
void path_lines_hear(void *context, const struct interval *piece);
/* The profile must be of critical-path alone, with DETAIL_SLICES. */
MUST_CHECK struct error *path_lines_finish(struct path_lines *path, const struct profile *profile,
                                           const struct session *session);
void path_lines_deinit(struct path_lines *path);
