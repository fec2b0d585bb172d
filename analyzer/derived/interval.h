/* A wait, a system call, a lock, a request to a disk or a call: a start, a duration and fields. */
#pragma once

#include "format/record.h"

enum interval_kind {
    INTERVAL_OFF_CPU,
    INTERVAL_RUNNABLE,
    INTERVAL_WALL,
    INTERVAL_PATH,
    INTERVAL_SYSCALL,
    INTERVAL_LOCK,
    INTERVAL_BLOCK_IO,
    INTERVAL_CALL,
    /* These never become events. Only a listener gets them. */
    INTERVAL_RUN,   /* from a switch to a thread, or to the idle task, until the switch away */
    INTERVAL_STEP,  /* a part of the critical path, with its exact times */
    INTERVAL_STATE, /* a part of wall, with its exact times */
    INTERVAL_KINDS,
};

#define INTERVAL_BIT(kind) (UINT32_C(1) << (kind))

enum thread_state {
    STATE_BLOCKED,
    STATE_PREEMPTED,
    STATE_BEGUN_EARLIER,
    STATE_RUNNABLE,
    STATE_RUNNING,
    STATE_LOST,
    THREAD_STATES,
};

enum { COMM_BYTES = 16 };

/* One thread's turn on the critical path. */
struct path_step {
    uint32_t number, count;
    uint64_t from_ns, until_ns, path_from_ns, path_until_ns;
};

/* What does not apply is 0 or NULL. */
struct interval {
    enum interval_kind kind;
    enum thread_state state;
    struct origin origin; /* its start */
    uint64_t duration_ns;
    uint64_t address; /* of a futex or a lock */

    /* The fields of the events, which docs/latency.md describes. */
    const char *state_name, *waker, *syscall, *error, *cut, *type, *device, *operation;
    int64_t waker_tid, is_guess, result, bytes;

    /* For listeners. */
    const char *comm;             /* it has COMM_BYTES */
    const struct path_step *step; /* that it is a part of */
    uint64_t waited_ns, delay_ns; /* before a run: off the CPU, and since it was woken */
    char letter;                  /* after a run: the state, as ps shows it */
    bool is_idle;
};

/* "blocked", and so on. */
const char *thread_state_name(enum thread_state state);
/* Whether it is the made-up function for a state, such as [blocked]. */
bool is_thread_state(const char *function_name);
/* The same for its address. THREAD_STATES if it is none. */
enum thread_state state_of_leaf(uint64_t address);
