/* System calls, from entry to exit. Each attempt of a call that is restarted is an interval. */
#include "analyzer/derived/deriving.h"

/* The kernel's part of an entry's stack is only the way to the tracepoint. */
static void drop_kernel_frames(struct sample *stack)
{
    while (stack->callchain_length && load_u64(stack->callchain, false) != PERF_CONTEXT_USER) {
        stack->callchain += sizeof(uint64_t);
        stack->callchain_length--;
    }
}

/* `stack` is NULL if only a listener gets it. */
static void emit_call(struct deriving *deriving, const struct followed *thread,
                      const struct syscall_name *name, struct interval *call, struct sample *stack)
{
    call->kind = INTERVAL_SYSCALL;
    call->syscall = name->name;
    uint64_t leaf =
        name->leaf || !stack ? name->leaf : writer_add_leaf(&deriving->writer, OTHER_SYSCALL);
    if (stack)
        drop_kernel_frames(stack);
    if (may_be_mispaired(deriving, call->origin.time_ns, call->origin.time_ns + call->duration_ns))
        deriving->counts[INTERVAL_SYSCALL].dropped++;
    else
        emit(deriving, thread, call, leaf, stack);
}

static void end_call(struct deriving *deriving, struct followed *thread, struct interval *call,
                     uint64_t until_ns)
{
    const struct open_syscall *open = &thread->syscall;
    call->origin = open->entry.origin;
    call->duration_ns = time_between(call->origin.time_ns, until_ns);
    call->address = open->futex;
    if (!writes(deriving, INTERVAL_SYSCALL)) {
        emit_call(deriving, thread, open->name, call, NULL);
        return;
    }
    struct sample stack = kept_sample_get(&open->entry, deriving->recording);
    emit_call(deriving, thread, open->name, call, &stack);
}

/* It has a stack if /proc showed the thread in it. */
static void end_earlier_call(struct deriving *deriving, struct followed *thread,
                             const struct syscall_name *name, struct interval *call,
                             uint64_t until_ns)
{
    const struct found_wait *found = thread->found;
    struct sample stack = {0};
    if (found && found->time_ns <= until_ns) {
        stack = found_wait_stack(deriving, found);
        call->address = name->kind == SYSCALL_FUTEX ? found->arguments[0] : 0;
    }
    call->origin = origin_of(thread, min_u64(deriving->begin_ns, until_ns));
    call->duration_ns = until_ns - call->origin.time_ns;
    emit_call(deriving, thread, name, call, &stack);
}

void syscalls_take_entry(struct deriving *deriving, const struct hit *hit)
{
    struct followed *thread = hit->thread;
    struct open_syscall *open = &thread->syscall;
    deriving->counts[INTERVAL_SYSCALL].dropped += open->name && open->name->kind != SYSCALL_EXIT;
    open->number = (int64_t)hit_number(hit, SYSCALL_ID);
    open->name = syscall_name_of(&deriving->syscall_names, open->number,
                                 thread_is_32_bit(deriving, thread, hit->time_ns));
    if (UNLIKELY(open->name->kind == SYSCALL_RESTART) && thread->resumable &&
        !deriving->request.counts_like_perf)
        open->name = thread->resumable; /* and the futex is still that call's */
    else
        open->futex = open->name->kind == SYSCALL_FUTEX ? hit_number(hit, SYSCALL_VALUE) : 0;
    if (UNLIKELY(open->name->kind == SYSCALL_EXEC) && thread->tid != thread->pid)
        thread_of(deriving, thread->pid, hit->time_ns)->execing_tid = thread->tid;
    thread->has_made_syscall = true;
    kept_sample_set(&open->entry, hit->entry, writes(deriving, INTERVAL_SYSCALL));
}

/* A new thread returns from its parent's call, and a command from the exec that began it. */
static void take_lone_exit(struct deriving *deriving, const struct hit *hit, struct interval *call)
{
    struct followed *thread = hit->thread;
    int64_t number = (int64_t)hit_number(hit, SYSCALL_ID);
    const struct syscall_name *name = syscall_name_of(
        &deriving->syscall_names, number, thread_is_32_bit(deriving, thread, hit->time_ns));
    call->origin = hit->entry->sample.origin;
    call->cut = "start";
    thread->cpu = thread->cpu < 0 ? call->origin.cpu : thread->cpu;
    if (thread->has_made_syscall)
        deriving->counts[INTERVAL_SYSCALL].dropped += deriving->losses.count > 0;
    else if (deriving->request.counts_like_perf && number >= 0)
        emit_call(deriving, thread, name, call, &(struct sample){0});
    else if (!thread->is_new && number >= 0 && deriving->target != TARGET_IS_CGROUP)
        end_earlier_call(deriving, thread, name, call, hit->time_ns);
}

void syscalls_take_exit(struct deriving *deriving, const struct hit *hit)
{
    struct followed *thread = hit->thread;
    const struct syscall_name *name = thread->syscall.name;
    struct interval call = {.result = (int64_t)hit_number(hit, SYSCALL_VALUE)};
    if (thread->is_32_bit == CHOICE_YES)
        call.result = (int32_t)call.result;
    /* What a handler returns to is the result of the call that the signal interrupted. */
    bool is_sigreturn = name && name->kind == SYSCALL_SIGRETURN;
    call.error = is_sigreturn ? NULL : error_name_of(&deriving->syscall_names, call.result);
    bool is_its_end = name && (is_sigreturn || name->kind == SYSCALL_EXEC ||
                               (int64_t)hit_number(hit, SYSCALL_ID) == thread->syscall.number);
    if (!wants(deriving, INTERVAL_SYSCALL))
        is_its_end = false;
    else if (!name)
        take_lone_exit(deriving, hit, &call);
    else if (!is_its_end)
        deriving->counts[INTERVAL_SYSCALL].dropped++;
    if (is_its_end)
        end_call(deriving, thread, &call, hit->time_ns);
    if (UNLIKELY(name && name->kind == SYSCALL_EXEC)) {
        thread_of(deriving, thread->pid, hit->time_ns)->execing_tid = 0;
        thread->is_32_bit = CHOICE_DEFAULT;
    }
    thread->resumable = result_is_resumable(call.result) ? name : thread->resumable;
    thread->syscall.name = NULL;
    thread->has_made_syscall = true;
}

void syscalls_finish(struct deriving *deriving)
{
    VEC_EACH (each, &deriving->threads.all) {
        struct followed *thread = *each;
        const struct syscall_name *name = thread->syscall.name;
        const struct found_wait *found = thread->found;
        if (thread->has_exited || deriving->request.counts_like_perf)
            continue;
        if (name && name->kind != SYSCALL_EXIT)
            end_call(deriving, thread, &(struct interval){.cut = "end"}, deriving->end_ns);
        else if (!thread->has_made_syscall && found && found->syscall != NO_SYSCALL)
            end_earlier_call(
                deriving, thread,
                syscall_name_of(&deriving->syscall_names, found->syscall, found->is_32_bit),
                &(struct interval){.cut = "both"}, deriving->end_ns);
    }
}
