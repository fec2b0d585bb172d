/*
 * The threads that a pass follows, under the ids that samples have. In a PID namespace, the fields
 * of a tracepoint have the host's ids instead, and are translated.
 */
#pragma once

#include "analyzer/derived/interval.h"
#include "analyzer/derived/open_table.h"
#include "analyzer/derived/syscall_names.h"
#include "format/waits.h"

struct waker {
    uint64_t time_ns; /* 0: there was none */
    int32_t tid;
    uint32_t life; /* if the critical path may go on in it; otherwise 0 */
    bool is_guess;
    char name[COMM_BYTES];
};

/* Time on a CPU that has not been given to a stack yet, and how much the samples so far may take.
 */
struct ledger {
    uint64_t owed_ns, owed_from_ns, credit_ns;
    bool is_guess;
};

struct followed {
    int32_t pid, tid;
    uint32_t life; /* a number above 0 that no other thread has, before or after */
    bool is_target, is_left_out, has_exited, is_new; /* the last: it began in the recording */
    enum choice is_32_bit, is_of_kernel;
    char comm[COMM_BYTES];
    int32_t last_child; /* that it has forked and not yet woken */
    uint64_t target_since_ns, exit_ns;

    /* schedule.c */
    enum { PHASE_UNSEEN, PHASE_FORKED, PHASE_RUNNING, PHASE_WAITING, PHASE_ENDED } phase;
    enum thread_state wait_state;
    int32_t cpu;
    uint64_t since_ns, counted_ns; /* when the phase began, and how far `wall` has it */
    uint64_t waited_ns, delay_ns;
    struct waker waker;
    bool has_switch_stack;
    struct kept_sample switch_stack;
    const struct found_wait *found;

    /* wall.c */
    struct ledger wall, path;
    uint32_t next_span;

    /* syscalls.c */
    struct open_syscall {
        const struct syscall_name *name; /* NULL: it is in none */
        int64_t number;
        uint64_t futex;
        struct kept_sample entry;
    } syscall;
    const struct syscall_name *resumable;
    bool has_made_syscall;
    int32_t execing_tid; /* of a process's first thread: another one that is in exec */
};

struct followed_cpu {
    struct followed idle;
    struct followed *current; /* NULL until it has switched */
    struct followed *sender;  /* of a packet to this machine, at `sent_ns` */
    uint64_t sent_ns;
};

/* A zeroed one is empty. Threads do not move. */
struct threads {
    struct map64 numbers;
    VEC(struct followed *) all;
    VEC(struct followed_cpu *) cpus;
    uint32_t last_life;
    bool is_in_namespace;
    struct map64 local_ids; /* by the host's; 0 for a task outside */
};

void threads_deinit(struct threads *threads);

static inline void copy_comm(char comm[COMM_BYTES], const char *name)
{
    size_t length = min_u64(strlen(name), COMM_BYTES - 1);
    memmove(comm, name, length);
    comm[length] = '\0';
}
