/* What the parts of one pass share. Nothing outside this folder includes it. */
#pragma once

#include "analyzer/derived/derived.h"
#include "analyzer/derived/sources.h"
#include "analyzer/derived/threads.h"
#include "analyzer/derived/writer.h"

#define OTHER_SYSCALL "[system call]"

/* One thread's turn on the critical path. */
struct path_span {
    uint64_t from_ns, until_ns;
    uint32_t next; /* the same thread's, or NO_ID */
    bool ends_in_guess;
};

struct handover {
    uint64_t waited_from_ns, woken_ns;
    uint32_t waker, woken : 31, is_guess : 1; /* lives */
};

struct path {
    bool is_searched;          /* the pass under way only notes who woke whom */
    struct idset last_threads; /* of --tid */
    struct time_range within;
    bool is_process_known;
    int32_t process; /* the only one of -p, or 0 */
    VEC(struct handover) handovers;
    struct path_end {
        uint64_t time_ns;
        uint32_t life;
        int32_t pid, tid;
    } end;
    VEC(struct path_span) spans; /* in time order */
    u32_vec first_span;          /* by life */
    uint64_t covered_ns;
};

struct interval_counts {
    uint64_t made, dropped;
};

struct deriving {
    struct session *session;
    struct recording *recording;
    struct derive_request request;
    struct sources sources;
    struct writer writer;
    struct syscall_names syscall_names;
    uint32_t event_of[INTERVAL_KINDS]; /* NO_ID if none is written */
    uint32_t wanted;                   /* INTERVAL_BIT() of each kind that this pass makes */
    bool has_switch_records;           /* in place of the scheduler's tracepoints */

    uint64_t begin_ns, end_ns;
    VEC(struct blind_time) losses; /* apart from each other, and in order */
    enum { TARGET_IS_ALL, TARGET_IS_SIDEBAND, TARGET_IS_LISTED, TARGET_IS_CGROUP } target;
    int32_t command_pid; /* 0 if it is not known */
    uint64_t command_since_ns;
    struct map64 first_local_ids; /* in a PID namespace, by the host's */
    VEC(struct found_wait) found_waits;

    struct threads threads;
    struct map64 syscall_at; /* by kernel address: 0, or one more than an index in the next */
    VEC(const struct syscall_name *) syscalls_in_stacks;
    struct buf found_stack;
    struct path path;
    struct open_table locks, requests, calls;

    struct interval_counts counts[INTERVAL_KINDS];
    uint64_t waits_without_stack, calls_that_jumped, calls_without_end, requests_of_others;
};

/* One sample of a tracepoint. */
struct hit {
    const struct entry *entry;
    const struct source *source;
    const uint8_t *payload;  /* it has all the source's fields */
    struct followed *thread; /* that was running */
    struct followed_cpu *cpu;
    uint64_t time_ns;
};

static inline uint64_t hit_number(const struct hit *hit, size_t field)
{
    return fixed_field_number(hit->source->fields[field], hit->payload);
}

static inline void hit_text(const struct hit *hit, size_t field, char text[COMM_BYTES])
{
    struct fixed_field place = hit->source->fields[field];
    if (LIKELY(place.size_bytes >= COMM_BYTES))
        memcpy(text, hit->payload + place.offset, COMM_BYTES);
    else
        ((char *)memcpy(text, hit->payload + place.offset, place.size_bytes))[place.size_bytes] = 0;
    text[COMM_BYTES - 1] = '\0';
}

static inline bool hit_is_in(const struct hit *hit, uint8_t interrupts)
{
    return hit->payload[PAYLOAD_FLAGS] & interrupts;
}

static inline bool wants(const struct deriving *deriving, enum interval_kind kind)
{
    return deriving->wanted & INTERVAL_BIT(kind);
}

static inline bool writes(const struct deriving *deriving, enum interval_kind kind)
{
    return wants(deriving, kind) && deriving->event_of[kind] != NO_ID;
}

static inline struct origin origin_of(const struct followed *thread, uint64_t time_ns)
{
    return (struct origin){time_ns, thread->pid, thread->tid, thread->cpu};
}

static inline uint64_t time_between(uint64_t from_ns, uint64_t until_ns)
{
    return until_ns - min_u64(from_ns, until_ns);
}

/* pass.c */
MUST_CHECK struct error *pass_run(struct deriving *deriving, const slice_vec *slices);

/* emit.c */
/* `thread` may be NULL, and `leaf` and `stack` are as for writer_emit(). */
void emit(struct deriving *deriving, const struct followed *thread, struct interval *interval,
          uint64_t leaf, const struct sample *stack);

/* prelude.c */
MUST_CHECK struct error *prelude_read(struct deriving *deriving, const struct survey *survey);
bool losses_overlap(const struct deriving *deriving, uint64_t from_ns, uint64_t until_ns);

static inline bool may_be_mispaired(const struct deriving *deriving, uint64_t from_ns,
                                    uint64_t until_ns)
{
    return UNLIKELY(deriving->losses.count) && losses_overlap(deriving, from_ns, until_ns);
}

/* threads.c */
MUST_CHECK struct error *threads_begin(struct deriving *deriving);
struct followed_cpu *cpu_of(struct deriving *deriving, int32_t cpu);
struct followed *thread_of(struct deriving *deriving, int32_t tid, uint64_t time_ns);
struct followed *thread_of_host_id(struct deriving *deriving, struct followed_cpu *cpu, int32_t id,
                                   uint64_t time_ns);
struct followed *thread_of_hit(struct deriving *deriving, const struct hit *hit);
/* Forgets all that was known of it. With a `pid` of -1, that is looked up. */
void thread_begin_life(struct deriving *deriving, struct followed *thread, int32_t pid, int32_t tid,
                       uint64_t time_ns);
void thread_join_target(struct followed *thread, uint64_t time_ns);
bool thread_is_32_bit(const struct deriving *deriving, struct followed *thread, uint64_t time_ns);
bool thread_is_of_kernel(const struct deriving *deriving, struct followed *thread,
                         uint64_t time_ns);

/* lives.c */
void threads_take_side(struct deriving *deriving, const struct side_record *side);
void threads_take_rename(struct deriving *deriving, const struct hit *hit);

/* schedule.c */
void schedule_take_switch(struct deriving *deriving, const struct hit *hit);
void schedule_take_switch_record(struct deriving *deriving, const struct side_record *side);
void schedule_take_waking(struct deriving *deriving, const struct hit *hit);
void schedule_take_send(struct deriving *deriving, const struct hit *hit);
void schedule_take_sample(struct deriving *deriving, const struct entry *entry, enum role role);
/* It has not been followed, and is on a CPU. */
void schedule_begin_running(struct deriving *deriving, struct followed *thread,
                            const struct origin *origin);
void schedule_begin_child(struct deriving *deriving, struct followed *child, int32_t pid,
                          const struct followed *parent, uint64_t time_ns);
void schedule_end_life(struct deriving *deriving, struct followed *thread, uint64_t time_ns);
void schedule_finish(struct deriving *deriving);

/* wait_details.c */
void found_waits_load(struct deriving *deriving);
/* It is valid until the next call. */
struct sample found_wait_stack(struct deriving *deriving, const struct found_wait *found);
/* Gives a wait its system call and its futex, and returns its stack. */
struct sample wait_describe(struct deriving *deriving, const struct followed *thread,
                            uint64_t until_ns, struct interval *wait);

/* wall.c */
void wall_add_wait(struct deriving *deriving, struct followed *thread, struct interval piece,
                   const struct sample *stack);
void wall_add_run(struct deriving *deriving, struct followed *thread, uint64_t from_ns,
                  uint64_t until_ns);
void wall_take_sample(struct deriving *deriving, struct followed *thread,
                      const struct entry *entry);
/* Gives up on stacks for what no sample has taken: all of it, or if it has become too much. */
void wall_settle(struct deriving *deriving, struct followed *thread, bool is_last);

/* path.c */
MUST_CHECK struct error *path_take_filter(struct deriving *deriving);
void path_offer_end(struct deriving *deriving, const struct followed *thread, uint64_t time_ns);
MUST_CHECK struct error *path_search(struct deriving *deriving);
void path_finish(struct deriving *deriving);
void path_deinit(struct path *path);

/* syscalls.c, locks.c, block_io.c and calls.c */
void syscalls_take_entry(struct deriving *deriving, const struct hit *hit);
void syscalls_take_exit(struct deriving *deriving, const struct hit *hit);
void syscalls_finish(struct deriving *deriving);
void locks_take_begin(struct deriving *deriving, const struct hit *hit);
void locks_take_end(struct deriving *deriving, const struct hit *hit);
void block_io_take_issue(struct deriving *deriving, const struct hit *hit);
void block_io_take_requeue(struct deriving *deriving, const struct hit *hit);
void block_io_take_completion(struct deriving *deriving, const struct hit *hit);
void calls_take_entry(struct deriving *deriving, const struct hit *hit);
void calls_take_exit(struct deriving *deriving, const struct hit *hit);
void calls_finish(struct deriving *deriving);

/* doubts.c */
void warn_of_doubts(struct deriving *deriving);
