/* What forks, execs, renamings and exits do to the threads that are followed. */
#include "analyzer/derived/deriving.h"

/* What perf calls its command until that has started. */
#define PERF_CHILD_NAME "perf-exec"

static void take_fork(struct deriving *deriving, const struct side_record *side)
{
    uint64_t time_ns = side->origin.time_ns;
    struct followed *parent = thread_of(deriving, side->task.parent_tid, time_ns),
                    *child = thread_of(deriving, side->task.tid, time_ns);
    if (side->task.is_synthesized)
        return;
    schedule_begin_child(deriving, child, side->task.pid, parent, time_ns);
    parent->last_child = child->tid;
    if (deriving->target == TARGET_IS_SIDEBAND)
        thread_join_target(child, time_ns);
}

/* A thread that calls exec takes the id of its process's first, and that one ends. */
static void hand_over(struct deriving *deriving, struct followed *first,
                      const struct origin *origin)
{
    struct followed_cpu *cpu = cpu_of(deriving, origin->cpu);
    struct followed *caller = first->execing_tid
                                  ? thread_of(deriving, first->execing_tid, origin->time_ns)
                                  : cpu->current;
    if (!caller || caller == first || caller->pid != first->pid)
        return;
    bool was_target = caller->is_target, is_scheduled = cpu->current;
    caller->has_exited = first->has_exited = true;
    schedule_end_life(deriving, first, origin->time_ns);
    schedule_end_life(deriving, caller, origin->time_ns);
    thread_begin_life(deriving, first, first->pid, first->tid, origin->time_ns);
    first->is_target |= was_target;
    first->is_new = first->has_made_syscall = true;
    first->syscall = caller->syscall;
    caller->syscall = (struct open_syscall){0};
    if (deriving->path.is_searched)
        vec_push(&deriving->path.handovers,
                 (struct handover){0, origin->time_ns, caller->life, first->life & INT32_MAX, 0});
    if (is_scheduled)
        schedule_begin_running(deriving, first, origin);
}

static void take_exec(struct deriving *deriving, struct followed *thread,
                      const struct origin *origin)
{
    const char *target = deriving->recording->features.target;
    bool is_of_command = target && !strcmp(target, "command");
    if (!deriving->command_pid && (is_of_command || !strcmp(thread->comm, PERF_CHILD_NAME)))
        deriving->command_pid = thread->pid;
    bool starts_command = thread->pid == deriving->command_pid && !deriving->command_since_ns;
    if (starts_command)
        deriving->command_since_ns = origin->time_ns;
    hand_over(deriving, thread, origin);
    thread->is_of_kernel = CHOICE_NO;
    thread->is_32_bit = CHOICE_DEFAULT;
    if (origin->time_ns < deriving->begin_ns)
        return;
    if (starts_command && is_of_command) {
        thread->target_since_ns = origin->time_ns;
        thread->is_new = true;
    }
    if (thread->phase == PHASE_UNSEEN && thread->is_new)
        schedule_begin_running(deriving, thread, origin);
}

void threads_take_side(struct deriving *deriving, const struct side_record *side)
{
    uint64_t time_ns = side->origin.time_ns;
    int32_t tid = side->type == PERF_RECORD_COMM ? side->comm.tid : side->task.tid;
    if (tid <= 0)
        return;
    if (side->type == PERF_RECORD_FORK) {
        take_fork(deriving, side);
        return;
    }
    struct followed *thread = thread_of(deriving, tid, time_ns);
    if (side->type == PERF_RECORD_EXIT) {
        thread_is_of_kernel(deriving, thread, time_ns);
        thread->has_exited = true;
        thread->exit_ns = time_ns;
        buf_deinit(&thread->syscall.entry.record);
        if (deriving->has_switch_records)
            schedule_end_life(deriving, thread, time_ns);
        return;
    }
    if (deriving->target == TARGET_IS_SIDEBAND && side->origin.tid == tid)
        thread_join_target(thread, time_ns);
    thread->pid = side->comm.pid;
    if (side->comm.is_exec)
        take_exec(deriving, thread, &side->origin);
    copy_comm(thread->comm, side->comm.name);
}

void threads_take_rename(struct deriving *deriving, const struct hit *hit)
{
    int32_t id = (int32_t)hit_number(hit, RENAME_PID);
    hit_text(hit, RENAME_NEW_COMM,
             (id ? thread_of_host_id(deriving, hit->cpu, id, hit->time_ns) : hit->thread)->comm);
}
