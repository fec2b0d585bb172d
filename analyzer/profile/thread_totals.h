/* What each thread's runs, waits for a CPU and system calls add up to. */
#pragma once

#include "analyzer/derived/interval.h"
#include "analyzer/profile/durations.h"

struct thread_total {
    int32_t pid, tid, last_cpu;
    uint32_t merged;       /* how many threads it stands for */
    char comm[COMM_BYTES]; /* its last */
    struct spread runs, delays;
    uint64_t migrations, syscall_events;
    VEC(struct syscall_total {
        char *name;
        struct spread spread;
    }) syscalls;
};

/* A zeroed one is empty. */
struct thread_totals {
    VEC(struct thread_total) threads;
    struct map64 numbers;       /* by tid */
    struct map64 names;         /* of system calls, by their addresses */
    struct map64 syscall_slots; /* by the numbers of a thread and a name */
};

enum total_key {
    BY_MEAN_DELAY,
    BY_LONGEST_DELAY,
    BY_SWITCHES,
    BY_RUN_TIME,
    BY_SYSCALL_EVENTS,
    BY_TID, /* the only one that puts the least first */
};

/* A listener for a struct derive_request, whose context is a struct thread_totals. */
void thread_totals_hear(void *context, const struct interval *interval);
/* Nothing can be added after either of these two. */
void thread_totals_merge_by_name(struct thread_totals *totals);
/* `keys` are enum total_key. It also puts each thread's longest system calls first. */
void thread_totals_sort(struct thread_totals *totals, const u32_vec *keys);
void thread_totals_deinit(struct thread_totals *totals);
