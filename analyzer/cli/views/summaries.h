/* The tables that perf's sched, trace and lock commands print, in perf's columns. */
#pragma once

#include "analyzer/cli/views/output.h"
#include "analyzer/profile/latency.h"
#include "analyzer/profile/thread_totals.h"

void print_sched_latency(const struct thread_totals *totals, struct output *output);
void print_run_summary(const struct thread_totals *totals, struct output *output);
void print_syscall_summary(const struct thread_totals *totals, struct output *output);
/* `rows` are some of the table's, which has two keys. */
void print_lock_contention(const struct latency *latency, const struct latency_row *rows,
                           size_t count, struct output *output);

/* A zeroed one with an output is ready. */
struct timehist {
    struct output *output;
    bool with_state;
    struct task_column { /* by the low bits of a thread's id */
        int32_t pid, tid;
        char comm[COMM_BYTES];
        struct buf text;
    } tasks[256];
};

void timehist_print_headings(struct timehist *timehist);
void timehist_print_run(struct timehist *timehist, const struct interval *run);
void timehist_deinit(struct timehist *timehist);
