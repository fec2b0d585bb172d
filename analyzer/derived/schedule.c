/* Follows each thread on and off the CPU, by the scheduler's tracepoints or by switch records. */
#include "analyzer/derived/deriving.h"

/* A packet to this machine is received before its sender's call returns, and far sooner than this.
 */
#define LONGEST_SEND_NS NS_PER_MS

/* Of sched_switch's prev_state. */
enum { SLEEPING_STATES = 0xff, DEAD_STATES = 0x30 };

static uint64_t start_of_view(const struct deriving *deriving, const struct followed *thread)
{
    return max_u64(deriving->begin_ns, thread->target_since_ns);
}

static bool wants_wall(const struct deriving *deriving)
{
    return wants(deriving, INTERVAL_WALL) || wants(deriving, INTERVAL_PATH) ||
           wants(deriving, INTERVAL_STATE);
}

static void count_lost(struct deriving *deriving, struct followed *thread, uint64_t from_ns,
                       uint64_t until_ns)
{
    from_ns = max_u64(from_ns, start_of_view(deriving, thread));
    if (thread->is_target && wants_wall(deriving))
        wall_add_wait(deriving, thread,
                      (struct interval){.state = STATE_LOST,
                                        .origin = origin_of(thread, from_ns),
                                        .duration_ns = time_between(from_ns, until_ns)},
                      NULL);
}

static void count_run(struct deriving *deriving, struct followed *thread, uint64_t until_ns)
{
    uint64_t from_ns = max_u64(thread->counted_ns, start_of_view(deriving, thread));
    thread->counted_ns = max_u64(thread->counted_ns, until_ns);
    if (!thread->is_target || !wants_wall(deriving) || until_ns <= from_ns)
        return;
    if (may_be_mispaired(deriving, from_ns, until_ns))
        count_lost(deriving, thread, from_ns, until_ns);
    else
        wall_add_run(deriving, thread, from_ns, until_ns);
}

static void drop_wait(struct deriving *deriving, struct followed *thread, uint64_t from_ns,
                      uint64_t until_ns)
{
    deriving->counts[INTERVAL_OFF_CPU].dropped += thread->is_target;
    deriving->counts[INTERVAL_RUNNABLE].dropped += thread->is_target;
    count_lost(deriving, thread, from_ns, until_ns);
}

static const char *cut_of(bool lacks_start, bool lacks_end)
{
    return lacks_start ? (lacks_end ? "both" : "start") : lacks_end ? "end" : NULL;
}

static void emit_wait(struct deriving *deriving, struct followed *thread, struct interval wait,
                      uint64_t ready_ns, int32_t next_cpu)
{
    uint64_t from_ns = wait.origin.time_ns, until_ns = from_ns + wait.duration_ns;
    bool was_forked = thread->phase == PHASE_FORKED;
    struct sample stack = {0};
    if (!deriving->request.adds_no_events)
        stack = wait_describe(deriving, thread, until_ns, &wait);
    if (wants(deriving, INTERVAL_OFF_CPU) && !was_forked) {
        deriving->waits_without_stack +=
            !thread->has_switch_stack && !thread->has_exited && wait.state != STATE_BEGUN_EARLIER;
        wait.kind = INTERVAL_OFF_CPU;
        emit(deriving, thread, &wait, leaf_of_state(wait.state), &stack);
    }
    wait.duration_ns = ready_ns - from_ns;
    if (wants_wall(deriving))
        wall_add_wait(deriving, thread, wait, &stack);
    if (ready_ns == until_ns && !wait.waker)
        return;
    wait.state = wait.state == STATE_PREEMPTED ? STATE_PREEMPTED : STATE_RUNNABLE;
    wait.origin.time_ns = ready_ns;
    wait.origin.cpu = next_cpu < 0 ? wait.origin.cpu : next_cpu;
    wait.duration_ns = until_ns - ready_ns;
    if (wants_wall(deriving))
        wall_add_wait(deriving, thread, wait, &stack);
    wait.kind = INTERVAL_RUNNABLE;
    if (wants(deriving, INTERVAL_RUNNABLE) &&
        (next_cpu >= 0 || !deriving->request.counts_like_perf))
        emit(deriving, thread, &wait, leaf_of_state(wait.state), &stack);
}

static void note_handover(struct deriving *deriving, const struct followed *thread,
                          uint64_t from_ns, uint64_t ready_ns)
{
    const struct waker *waker = &thread->waker;
    if (deriving->path.is_searched && waker->life)
        vec_push(&deriving->path.handovers,
                 (struct handover){thread->phase == PHASE_FORKED ? 0 : from_ns, ready_ns,
                                   waker->life, thread->life & INT32_MAX, waker->is_guess});
}

/* A kernel may hide a task's switches, and so the start of the next run. The wake-up still holds.
 */
static void end_wait_unseen(struct deriving *deriving, struct followed *thread, uint64_t until_ns)
{
    const struct waker *waker = &thread->waker;
    uint64_t from_ns = thread->since_ns;
    if (thread->is_target && thread->wait_state == STATE_BLOCKED && waker->time_ns >= from_ns &&
        !may_be_mispaired(deriving, from_ns, until_ns)) {
        note_handover(deriving, thread, from_ns, waker->time_ns);
        struct interval wait = {.origin = origin_of(thread, from_ns),
                                .duration_ns = waker->time_ns - from_ns,
                                .waker = waker->name,
                                .waker_tid = waker->tid,
                                .is_guess = waker->is_guess};
        if (wants_wall(deriving)) {
            const struct sample stack = wait_describe(deriving, thread, until_ns, &wait);
            wall_add_wait(deriving, thread, wait, &stack);
        }
        from_ns = waker->time_ns;
    }
    drop_wait(deriving, thread, from_ns, until_ns);
}

/* `next_cpu` is -1 if the thread never came back. */
static void end_wait(struct deriving *deriving, struct followed *thread, uint64_t until_ns,
                     int32_t next_cpu)
{
    bool is_unseen = thread->phase == PHASE_UNSEEN;
    enum thread_state state = is_unseen ? STATE_BEGUN_EARLIER : thread->wait_state;
    const struct waker *waker = &thread->waker;
    bool is_woken = waker->time_ns && state != STATE_PREEMPTED;
    uint64_t from_ns = is_unseen ? start_of_view(deriving, thread) : thread->since_ns;
    until_ns = max_u64(until_ns, from_ns);
    uint64_t ready_ns = state == STATE_PREEMPTED || (thread->phase == PHASE_FORKED && !is_woken)
                            ? from_ns
                        : is_woken ? min_u64(max_u64(waker->time_ns, from_ns), until_ns)
                                   : until_ns;
    if (may_be_mispaired(deriving, from_ns, until_ns)) {
        drop_wait(deriving, thread, from_ns, until_ns);
        return;
    }
    thread->waited_ns = thread->phase == PHASE_WAITING ? until_ns - from_ns : 0;
    thread->delay_ns = until_ns - ready_ns;
    if (!thread->is_target || (is_unseen && until_ns == from_ns))
        return;
    if (is_woken)
        note_handover(deriving, thread, from_ns, ready_ns);
    if (!(deriving->wanted & ~INTERVAL_BIT(INTERVAL_RUN)))
        return;
    thread->cpu = thread->cpu < 0 ? next_cpu : thread->cpu;
    emit_wait(deriving, thread,
              (struct interval){.state = state,
                                .origin = origin_of(thread, from_ns),
                                .duration_ns = until_ns - from_ns,
                                .waker = is_woken ? waker->name : NULL,
                                .waker_tid = is_woken ? waker->tid : 0,
                                .is_guess = is_woken && waker->is_guess,
                                .cut = cut_of(is_unseen, next_cpu < 0)},
              ready_ns, next_cpu);
}

void schedule_begin_running(struct deriving *deriving, struct followed *thread,
                            const struct origin *origin)
{
    thread->phase = PHASE_RUNNING;
    thread->since_ns = thread->counted_ns = origin->time_ns;
    thread->cpu = origin->cpu;
    thread->waker.time_ns = 0;
    thread->has_switch_stack = false;
    cpu_of(deriving, origin->cpu)->current = thread;
}

/* For a thread that is on a CPU, whatever its last switch said. */
static void note_running(struct deriving *deriving, struct followed *thread,
                         const struct origin *origin)
{
    if (LIKELY(thread->phase == PHASE_RUNNING))
        return;
    struct origin since = *origin;
    if (thread->phase == PHASE_UNSEEN)
        since.time_ns = min_u64(start_of_view(deriving, thread), origin->time_ns);
    else if (thread->phase != PHASE_ENDED)
        end_wait_unseen(deriving, thread, origin->time_ns);
    bool is_early = thread->phase == PHASE_UNSEEN;
    bool has_switch_stack = thread->has_switch_stack && deriving->has_switch_records;
    struct waker early = thread->waker;
    schedule_begin_running(deriving, thread, &since);
    thread->has_switch_stack = has_switch_stack;
    if (is_early)
        thread->waker = early;
    thread->waited_ns = thread->delay_ns = 0;
}

static void switch_in(struct deriving *deriving, struct followed *thread,
                      const struct origin *origin)
{
    /* Only a cgroup's own threads are sampled as they switch. */
    if (deriving->target == TARGET_IS_CGROUP && thread->phase == PHASE_WAITING &&
        !thread->has_switch_stack && !thread->has_exited &&
        !may_be_mispaired(deriving, thread->since_ns, origin->time_ns))
        thread->is_target = false;
    thread->waited_ns = thread->delay_ns = 0;
    if (UNLIKELY(thread->phase == PHASE_RUNNING))
        drop_wait(deriving, thread, thread->counted_ns, origin->time_ns);
    else if (thread->phase != PHASE_ENDED && thread->life < INT32_MAX - MAX_CPUS)
        end_wait(deriving, thread, origin->time_ns, origin->cpu < 0 ? 0 : origin->cpu);
    schedule_begin_running(deriving, thread, origin);
}

static void switch_out(struct deriving *deriving, struct followed *thread,
                       const struct origin *origin, bool is_preempted)
{
    note_running(deriving, thread, origin);
    thread->cpu = origin->cpu;
    count_run(deriving, thread, origin->time_ns);
    if (wants_wall(deriving))
        wall_settle(deriving, thread, false);
    thread->phase = PHASE_WAITING;
    thread->wait_state = is_preempted ? STATE_PREEMPTED : STATE_BLOCKED;
    thread->since_ns = origin->time_ns;
}

void schedule_end_life(struct deriving *deriving, struct followed *thread, uint64_t time_ns)
{
    if (thread->phase == PHASE_ENDED)
        return;
    /* Its last switch may look like any other. */
    if (thread->phase == PHASE_WAITING && thread->has_exited)
        time_ns = thread->since_ns;
    if (thread->phase == PHASE_RUNNING)
        count_run(deriving, thread, time_ns);
    if (wants_wall(deriving))
        wall_settle(deriving, thread, true);
    if (deriving->path.is_searched && (thread->phase != PHASE_UNSEEN || thread->found))
        path_offer_end(deriving, thread, time_ns);
    thread->phase = PHASE_ENDED;
    thread->has_switch_stack = false;
    buf_deinit(&thread->switch_stack.record);
}

static void emit_run(struct deriving *deriving, const struct hit *hit, uint64_t state)
{
    const struct followed *thread = hit->thread;
    bool is_whole = hit->cpu->current == thread && thread->phase == PHASE_RUNNING &&
                    !may_be_mispaired(deriving, thread->since_ns, hit->time_ns);
    if (!thread->is_target && (thread != &hit->cpu->idle || deriving->target != TARGET_IS_ALL))
        return;
    struct interval run = {
        .kind = INTERVAL_RUN,
        .origin = {is_whole ? thread->since_ns : hit->time_ns, thread->pid, thread->tid,
                   hit->entry->sample.origin.cpu},
        .waited_ns = is_whole ? thread->waited_ns : 0,
        .delay_ns = is_whole ? thread->delay_ns : 0,
        .is_idle = thread == &hit->cpu->idle,
        .letter = "SDTtXZPIR"[__builtin_ctz((state & SLEEPING_STATES) | (SLEEPING_STATES + 1))]};
    run.duration_ns = time_between(run.origin.time_ns, hit->time_ns);
    emit(deriving, thread, &run, 0, NULL);
}

void schedule_take_switch(struct deriving *deriving, const struct hit *hit)
{
    const struct origin *origin = &hit->entry->sample.origin;
    uint64_t state = hit_number(hit, SWITCH_PREV_STATE);
    struct followed *prev = hit->thread,
                    *next =
                        thread_of_host_id(deriving, hit->cpu,
                                          (int32_t)hit_number(hit, SWITCH_NEXT_PID), hit->time_ns);
    hit_text(hit, SWITCH_PREV_COMM, prev->comm);
    hit_text(hit, SWITCH_NEXT_COMM, next->comm);
    if (wants(deriving, INTERVAL_RUN))
        emit_run(deriving, hit, state);
    switch_out(deriving, prev, origin, !(state & SLEEPING_STATES));
    if (UNLIKELY(state & DEAD_STATES)) {
        prev->has_exited = true;
        schedule_end_life(deriving, prev, hit->time_ns);
    } else if (prev->is_target && !sources_have(&deriving->sources, ROLE_SWITCH_STACK) &&
               !deriving->request.adds_no_events) {
        kept_sample_set(&prev->switch_stack, hit->entry, !deriving->path.is_searched);
        prev->has_switch_stack = true;
    }
    switch_in(deriving, next, origin);
    hit->cpu->sender = NULL;
}

void schedule_take_switch_record(struct deriving *deriving, const struct side_record *side)
{
    if (side->origin.tid <= 0) /* idling is no wait */
        return;
    struct followed *thread = thread_of(deriving, side->origin.tid, side->origin.time_ns);
    thread->pid = side->origin.pid;
    thread->is_target |= deriving->target == TARGET_IS_SIDEBAND;
    if (thread->phase == PHASE_ENDED)
        return;
    if (side->context_switch.is_out)
        switch_out(deriving, thread, &side->origin, side->context_switch.was_preempted);
    else
        switch_in(deriving, thread, &side->origin);
}

/* The task that an interrupt happened to hit is not the waker. */
static struct waker waker_of(struct deriving *deriving, const struct hit *hit)
{
    struct waker waker = {.time_ns = hit->time_ns};
    struct followed *thread = hit->thread;
    bool is_hard = hit_is_in(hit, IN_HARD_INTERRUPT), is_soft = hit_is_in(hit, IN_SOFT_INTERRUPT);
    waker.is_guess = is_soft && !is_hard && hit->cpu->sender == thread &&
                     hit->time_ns - hit->cpu->sent_ns < LONGEST_SEND_NS;
    if (((is_hard || is_soft) && !waker.is_guess) || thread == &hit->cpu->idle) {
        /* sched_wakeup comes in an interrupt whenever the waker is on another CPU. */
        if (hit->source->role != ROLE_WAKEUP)
            copy_comm(waker.name, is_soft && !is_hard ? "[softirq]" : "[interrupt]");
        return waker;
    }
    waker.tid = thread->tid;
    memcpy(waker.name, thread->comm, COMM_BYTES);
    /* What a worker of the kernel did before has nothing to do with this wait. */
    if (deriving->path.is_searched && thread->is_target &&
        !thread_is_of_kernel(deriving, thread, hit->time_ns))
        waker.life = thread->life;
    return waker;
}

void schedule_begin_child(struct deriving *deriving, struct followed *child, int32_t pid,
                          const struct followed *parent, uint64_t time_ns)
{
    char comm[COMM_BYTES];
    bool inherits = deriving->target == TARGET_IS_CGROUP && parent->is_target;
    copy_comm(comm, parent->comm);
    child->has_exited = true;
    schedule_end_life(deriving, child, time_ns);
    thread_begin_life(deriving, child, pid, child->tid, time_ns);
    copy_comm(child->comm, comm);
    child->is_target |= inherits;
    child->is_new = time_ns >= deriving->begin_ns;
    child->phase = child->is_new ? PHASE_FORKED : PHASE_UNSEEN;
    child->since_ns = time_ns;
}

/* For sched_wakeup_new. */
static struct followed *thread_of_new_id(struct deriving *deriving, const struct hit *hit,
                                         int32_t id)
{
    int32_t forked = hit->thread->last_child;
    hit->thread->last_child = 0;
    if (deriving->threads.is_in_namespace)
        map64_set(&deriving->threads.local_ids, (uint32_t)id, (uint32_t)forked);
    struct followed *child = thread_of_host_id(deriving, hit->cpu, id, hit->time_ns);
    if (child->phase != PHASE_FORKED && id > 0)
        schedule_begin_child(deriving, child, -1, hit->thread, hit->time_ns);
    return child;
}

/* A thread may be woken just before its switch away. If it did not switch, a later waker counts. */
void schedule_take_waking(struct deriving *deriving, const struct hit *hit)
{
    int32_t id = (int32_t)hit_number(hit, WAKING_PID);
    struct followed *woken = hit->source->role == ROLE_WAKEUP_NEW
                                 ? thread_of_new_id(deriving, hit, id)
                                 : thread_of_host_id(deriving, hit->cpu, id, hit->time_ns);
    if (hit->thread->phase == PHASE_UNSEEN)
        note_running(deriving, hit->thread, &hit->entry->sample.origin);
    if (woken == hit->thread)
        return;
    if (woken->phase == PHASE_FORKED)
        woken->since_ns = hit->time_ns;
    woken->waker = waker_of(deriving, hit);
}

void schedule_take_send(struct deriving *deriving, const struct hit *hit)
{
    (void)deriving;
    if (hit_is_in(hit, IN_HARD_INTERRUPT | IN_SOFT_INTERRUPT))
        return;
    hit->cpu->sender = hit->thread;
    hit->cpu->sent_ns = hit->time_ns;
}

void schedule_take_sample(struct deriving *deriving, const struct entry *entry, enum role role)
{
    const struct origin *origin = &entry->sample.origin;
    if (origin->tid <= 0)
        return;
    struct followed *thread = thread_of(deriving, origin->tid, origin->time_ns);
    if (thread->phase == PHASE_ENDED)
        return;
    if (role == ROLE_SWITCH_STACK) {
        if (deriving->target == TARGET_IS_CGROUP)
            thread_join_target(thread, thread->since_ns);
        kept_sample_set(&thread->switch_stack, entry, !deriving->path.is_searched);
        thread->has_switch_stack = true;
        return;
    }
    /* A sample may fall between a switch's record and the switch itself. */
    if (thread->phase == PHASE_UNSEEN)
        note_running(deriving, thread, origin);
    if (thread->phase != PHASE_RUNNING)
        return;
    if (deriving->target == TARGET_IS_CGROUP)
        thread_join_target(thread, thread->counted_ns);
    count_run(deriving, thread, origin->time_ns);
    wall_take_sample(deriving, thread, entry);
}

void schedule_finish(struct deriving *deriving)
{
    VEC_EACH (each, &deriving->threads.all) {
        struct followed *thread = *each;
        /* The sideband of a recording that was cut may go on for longer. */
        thread->has_exited &= thread->exit_ns <= deriving->end_ns;
        bool is_waiting = thread->phase == PHASE_WAITING ||
                          (thread->phase == PHASE_UNSEEN && thread->found) ||
                          (thread->phase == PHASE_FORKED && thread->waker.time_ns);
        if (is_waiting && !thread->has_exited)
            end_wait(deriving, thread, deriving->end_ns, -1);
        schedule_end_life(deriving, thread, deriving->end_ns);
    }
}
