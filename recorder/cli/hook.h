/*
 * --on-rotate: runs the command for one closed segment at a time, and never waits for it. It goes
 * through the unshipped segments in rounds, with a growing pause after a round that had a failure.
 */
#pragma once

#include "recorder/retention.h"

#include <sys/types.h>

/* Set `retention` in a zeroed one. */
struct hook {
    struct retention *retention;
    pid_t pid;       /* 0: none is running */
    uint64_t number; /* of the segment that was tried last in this round */
    uint64_t pause_ns, next_round_ns;
    bool has_failed; /* in this round */
    bool is_last_round;
};

/* Call it at SIGCHLD, after a rotation, and now and then. Returns whether a command is running. */
bool hook_tend(struct hook *hook);
/* Gives each unshipped segment one more try, with no pause. */
void hook_begin_last_round(struct hook *hook);
/* Ends a command that is still running. */
void hook_deinit(struct hook *hook);
