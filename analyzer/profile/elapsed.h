/*
 * The elapsed time of any number of threads, split by what held it up. Where there is a critical
 * path, that gives the split. Otherwise a moment is "running" if any thread runs, else "runnable"
 * if any could, and else "blocked", for which the wait that ends first is blamed.
 */
#pragma once

#include "analyzer/derived/derived.h"

/* The page's script has the same list. */
enum time_use { TIME_RUNNING, TIME_RUNNABLE, TIME_BLOCKED, TIME_LOST, TIME_USES };

extern const enum time_use use_of_state[THREAD_STATES];

struct blamed_wait {
    uint64_t total_ns, count;
    uint32_t comm;    /* in the machine's names, or NO_ID */
    uint32_t syscall; /* in `syscalls`, where it is "" if it is not known */
};

/* A zeroed one is empty. */
struct elapsed {
    bool follows_path;
    uint64_t split_ns[TIME_USES];
    uint64_t threads_ns[TIME_USES]; /* summed over all threads */
    uint32_t path_steps;
    struct map64 threads;
    VEC(struct blamed_wait) waits; /* only without a path; the longest first */
    struct intern syscalls;
    VEC(struct state_edge) edges;
};

/* What to prepare the session with. To follow the path, its filter must name that event too. */
struct derive_request elapsed_request(struct elapsed *elapsed, bool follows_path);
/* Once the session is prepared. */
void elapsed_finish(struct elapsed *elapsed, const struct machine *machine);
uint64_t elapsed_total_ns(const struct elapsed *elapsed);
void elapsed_deinit(struct elapsed *elapsed);
