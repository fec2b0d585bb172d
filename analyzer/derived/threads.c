#include "analyzer/derived/deriving.h"

static void drop_stacks(struct followed *thread)
{
    buf_deinit(&thread->switch_stack.record);
    buf_deinit(&thread->syscall.entry.record);
}

void threads_deinit(struct threads *threads)
{
    VEC_EACH (thread, &threads->all) {
        drop_stacks(*thread);
        free(*thread);
    }
    VEC_EACH (cpu, &threads->cpus) {
        if (*cpu)
            drop_stacks(&(*cpu)->idle);
        free(*cpu);
    }
    vec_deinit(&threads->all);
    vec_deinit(&threads->cpus);
    map64_deinit(&threads->numbers);
    map64_deinit(&threads->local_ids);
    threads->last_life = 0;
}

void thread_join_target(struct followed *thread, uint64_t time_ns)
{
    thread->target_since_ns = thread->is_target ? thread->target_since_ns : time_ns;
    thread->is_target = true;
}

void thread_begin_life(struct deriving *deriving, struct followed *thread, int32_t pid, int32_t tid,
                       uint64_t time_ns)
{
    const struct machine *machine = &deriving->session->machine;
    const struct thread *known = pid < 0 ? machine_thread(machine, tid, time_ns) : NULL;
    drop_stacks(thread);
    *thread = (struct followed){.pid = known     ? known->pid
                                       : pid < 0 ? tid
                                                 : pid,
                                .tid = tid,
                                .life = ++deriving->threads.last_life,
                                .cpu = -1,
                                .next_span = NO_ID};
    if (thread->life < deriving->path.first_span.count)
        thread->next_span = deriving->path.first_span.items[thread->life];
    thread->is_left_out =
        machine->chosen && machine_view(machine, thread->pid, tid, time_ns).is_left_out;
    thread->is_target = deriving->target == TARGET_IS_LISTED
                            ? idset_has(&deriving->recording->features.chosen_threads, tid)
                            : deriving->target == TARGET_IS_ALL && !thread->is_left_out;
}

/* A task outside the namespace goes by its host's id, negated. */
struct followed *thread_of(struct deriving *deriving, int32_t tid, uint64_t time_ns)
{
    struct threads *threads = &deriving->threads;
    uint32_t number = map64_get(&threads->numbers, (uint32_t)tid);
    if (LIKELY(number != NO_ID))
        return threads->all.items[number];
    struct followed *thread = must_calloc(1, sizeof(*thread));
    map64_set(&threads->numbers, (uint32_t)tid, (uint32_t)threads->all.count);
    vec_push(&threads->all, thread);
    thread_begin_life(deriving, thread, tid > 0 ? -1 : 0, tid > 0 ? tid : 0, time_ns);
    return thread;
}

struct followed_cpu *cpu_of(struct deriving *deriving, int32_t cpu)
{
    struct threads *threads = &deriving->threads;
    size_t index = cpu >= 0 && cpu < MAX_CPUS ? (size_t)cpu + 1 : 0;
    if (UNLIKELY(index >= threads->cpus.count))
        vec_extend(&threads->cpus, index + 1);
    struct followed_cpu **own = &threads->cpus.items[index];
    if (UNLIKELY(!*own)) {
        *own = must_calloc(1, sizeof(**own));
        /* Not numbered with the rest, which must be alike in each pass. */
        (*own)->idle = (struct followed){.life = (uint32_t)(INT32_MAX - index),
                                         .cpu = cpu,
                                         .comm = "swapper",
                                         .next_span = NO_ID};
    }
    return *own;
}

struct followed *thread_of_host_id(struct deriving *deriving, struct followed_cpu *cpu, int32_t id,
                                   uint64_t time_ns)
{
    if (id <= 0)
        return &cpu->idle;
    if (LIKELY(!deriving->threads.is_in_namespace))
        return thread_of(deriving, id, time_ns);
    uint32_t local = map64_get(&deriving->threads.local_ids, (uint32_t)id);
    local = local == NO_ID ? map64_get(&deriving->first_local_ids, (uint32_t)id) : local;
    return thread_of(deriving, local && local != NO_ID ? (int32_t)local : -id, time_ns);
}

struct followed *thread_of_hit(struct deriving *deriving, const struct hit *hit)
{
    const struct origin *origin = &hit->entry->sample.origin;
    int32_t id = (int32_t)load_u32(hit->payload + PAYLOAD_PID, false);
    /* A dying thread's samples have the id -1, or in old kernels 0. */
    if (UNLIKELY(deriving->threads.is_in_namespace) && origin->tid > 0)
        map64_set(&deriving->threads.local_ids, (uint32_t)id, (uint32_t)origin->tid);
    struct followed *thread = thread_of_host_id(deriving, hit->cpu, id, hit->time_ns);
    thread->pid = origin->pid > 0 && thread->tid ? origin->pid : thread->pid;
    return thread;
}

static const struct map_tree *maps_of(const struct deriving *deriving,
                                      const struct followed *thread, uint64_t time_ns)
{
    return machine_view(&deriving->session->machine, thread->pid, thread->tid, time_ns).user.tree;
}

/* Every other process has its vdso higher up. */
bool thread_is_32_bit(const struct deriving *deriving, struct followed *thread, uint64_t time_ns)
{
    if (UNLIKELY(!thread->is_32_bit)) {
        const struct map_tree *maps = maps_of(deriving, thread, time_ns);
        thread->is_32_bit = maps && map_tree_end(maps) <= 4 * GIB ? CHOICE_YES : CHOICE_NO;
    }
    return thread->is_32_bit == CHOICE_YES;
}

bool thread_is_of_kernel(const struct deriving *deriving, struct followed *thread, uint64_t time_ns)
{
    /* In the middle of an exec there are no maps either. */
    if (UNLIKELY(!thread->is_of_kernel))
        thread->is_of_kernel = maps_of(deriving, thread, time_ns) ? CHOICE_NO : CHOICE_YES;
    return thread->is_of_kernel == CHOICE_YES;
}

static struct error *read_snapshot(struct deriving *deriving, const struct stream *stream)
{
    AUTO(reader_deinit) struct reader reader = {0};
    reader_seek(&reader, stream, (struct span){0, stream->blob.size_bytes});
    for (struct record record; reader_next(&reader, &record);) {
        struct side_record side;
        bool is_malformed;
        if (record.type != PERF_RECORD_COMM ||
            !recording_decode_side(deriving->recording, stream, record, &side, &is_malformed) ||
            side.comm.tid <= 0 || recording_had_break_by(deriving->recording, side.origin.time_ns))
            continue;
        struct followed *thread = thread_of(deriving, side.comm.tid, side.origin.time_ns);
        thread->pid = side.comm.pid;
        copy_comm(thread->comm, side.comm.name);
        thread->is_target |=
            deriving->target == TARGET_IS_SIDEBAND && side.comm.pid != deriving->command_pid;
    }
    return reader.error;
}

struct error *threads_begin(struct deriving *deriving)
{
    const struct features *features = &deriving->recording->features;
    bool sees_others =
        !deriving->has_switch_records || sources_have(&deriving->sources, ROLE_IO_ISSUE);
    threads_deinit(&deriving->threads);
    deriving->command_pid = deriving->recording->summary.command_pid;
    deriving->command_since_ns = 0;
    if (features->cgroup && !deriving->has_switch_records)
        deriving->target = TARGET_IS_CGROUP;
    else if (features->chosen_threads.count && sees_others)
        deriving->target = TARGET_IS_LISTED;
    else if (features->target && strcmp(features->target, "cpus") != 0 && sees_others &&
             !features->process_filter.count && !deriving->recording->traits.has_one_ring)
        deriving->target = TARGET_IS_SIDEBAND;
    if (features->target && strcmp(features->target, "command") != 0 &&
        strcmp(features->target, "cpus") != 0)
        deriving->command_pid = 0; /* it only says how long to record */
    VEC_EACH (stream, &deriving->recording->streams)
        if (stream->kind == STREAM_SNAPSHOT)
            TRY(read_snapshot(deriving, stream));
    VEC_EACH (wait, &deriving->found_waits) {
        struct followed *thread = thread_of(deriving, wait->tid, wait->time_ns);
        thread->pid = wait->pid;
        thread->found = wait;
        thread->is_target = true;
    }
    return NULL;
}
