/* The file `waits`: what /proc said of the threads that were waiting when sampling began. */
#pragma once

#include "common/buf.h"
#include "common/vec.h"

enum { SYSCALL_ARGUMENTS = 6, NO_SYSCALL = -1 };

/* Why a wait lacks some of its stacks. */
enum wait_lack {
    LACKS_KERNEL_ACCESS = 1 << 0,
    LACKS_USER_ACCESS = 1 << 1,
};

/* It owns its names and its dump. */
struct found_wait {
    uint64_t time_ns; /* after it was read: it holds only if the thread had not run by then */
    int32_t pid, tid;
    char state; /* the letter that ps shows */
    bool is_32_bit;
    int32_t syscall;
    uint64_t arguments[SYSCALL_ARGUMENTS];
    uint64_t sp, pc;          /* in user space; 0 if not known */
    string_vec kernel_frames; /* functions, innermost first */
    struct buf dump;          /* the stack from `sp` up */
    bool dump_is_cut;
    uint32_t lacks;
};

/* Appends one line. */
void found_wait_format(const struct found_wait *wait, struct buf *out);
/* Appends the line that says how many threads there was no time to read. */
void unread_waits_format(uint64_t threads, struct buf *out);
/* Into a zeroed `wait`. False for any other line, and for that one it adds to `unread_threads`. */
bool found_wait_parse(const char *line, struct found_wait *wait, uint64_t *unread_threads);
void found_wait_deinit(struct found_wait *wait);
