/*
 * Turns samples into frames, for one thread. The machine model is asked only when a cache misses,
 * and nothing is allocated unless a frame is new.
 */
#pragma once

#include "analyzer/machine/frame.h"
#include "analyzer/machine/machine.h"
#include "analyzer/samples/filter.h"
#include "analyzer/symbols/idle.h"
#include "analyzer/symbols/jit.h"
#include "analyzer/symbols/rules.h"

enum {
    TASK_CACHE_BITS = 12, /* in time order, the threads of all CPUs take turns */
    FRAME_CACHE_BITS = 14,
    MANY_FRAMES = 2 << FRAME_CACHE_BITS,
    MAX_STACK_FRAMES = 8192 + 2, /* what fits in a record, the sampled address and [truncated] */
};

/* Why a stack ends in [truncated]. It is the `offset` of that frame. */
enum cut { CUT_AT_CHAIN_LIMIT, CUT_AT_END_OF_DUMP };

/* An address space, with a number under which its addresses are cached. */
struct space {
    const struct map_tree *tree;
    uint32_t tag;     /* even: the low bit is for FRAME_RETURN */
    bool skips_cache; /* few of its addresses will be seen twice */
};

struct task {
    int32_t pid, tid;
    uint64_t from_ns, length_ns;
    uint32_t name;
    bool passes_filter;
    bool is_outside; /* of the recorder's PID namespace; its ids are 0, like the idle task's */
    struct space user, kernel, before_exec;
    uint64_t certain_from_ns;
    struct lineage lineage;

    /* The scan's own cache: what it made of this task for one event and CPU. */
    uint32_t context, timeline_thread, context_event;
    int32_t context_cpu;
};

struct cached_frame {
    uint64_t address;
    uint32_t tag, frame;
};

/* What all resolvers of one recording share. */
struct resolver_setup {
    const struct machine *machine;
    const struct filter *filter;
    uint64_t max_stack_frames; /* the kernel's limit; 0 if it is not known */
    struct jit *jit;           /* NULL: generated code stays anonymous */
    /* Without that: gives the offset of a frame in OBJECT_JIT, for code that needs a rule. */
    bool (*recognize)(const struct task *task, const struct map *map, uint64_t address,
                      uint64_t *frame_offset);
    struct rule_source rules; /* if any sample has a stack dump */
    bool prefers_dumps;       /* to the chains that the recorder made of them */
    const struct architecture *architecture;
    const struct idle_code *idle_code; /* NULL: every kernel sample with the id 0 is idle */
};

struct cached_rule {
    const struct unwind_rule *rule;
    bool is_known;
};

struct resolver {
    struct resolver_setup setup;
    uint64_t time_ns;                  /* of the sample in hand */
    const struct jit_code *jit_code;   /* the last that was used */
    VEC(struct cached_rule) rules;     /* by frame */
    struct frames *frames;             /* to add to */
    const struct frames *known_frames; /* or only to look in; a miss is NO_ID */
    struct map64 tags;
    struct task tasks[1 << TASK_CACHE_BITS], outside;
    struct cached_frame cache[1 << FRAME_CACHE_BITS];
    uint64_t addresses[MAX_STACK_FRAMES]; /* behind the frames of the last resolve_stack() */
    /* Only of the frames that resolve_dump() added: whether the address is no return address. */
    bool is_exact[MAX_STACK_FRAMES];
    bool lacked_rule; /* it stopped for want of one that the source cannot give yet */
};

struct resolver *resolver_create(const struct resolver_setup *setup);
void resolver_destroy(struct resolver *resolver);

/* For when the machine has numbered its maps afresh. */
void resolver_forget_addresses(struct resolver *resolver);

void resolver_load_task(struct resolver *resolver, struct task *task, const struct origin *origin);

static ALWAYS_INLINE struct task *task_entry(struct resolver *resolver, uint32_t tid)
{
    return &resolver->tasks[tid * UINT32_C(0x9e3779b1) >> (32 - TASK_CACHE_BITS)];
}

/* Valid until the next call. */
static ALWAYS_INLINE struct task *resolve_task(struct resolver *resolver,
                                               const struct origin *origin)
{
    resolver->time_ns = origin->time_ns;
    struct task *task = task_entry(resolver, (uint32_t)origin->tid);
    if (UNLIKELY(task->tid != origin->tid || task->pid != origin->pid ||
                 origin->time_ns - task->from_ns >= task->length_ns))
        resolver_load_task(resolver, task, origin);
    return task;
}

struct task *resolve_outside(struct resolver *resolver, const struct sample *sample);

/* The task that was sampled. Valid until the next call. */
static ALWAYS_INLINE struct task *resolve_sampled_task(struct resolver *resolver,
                                                       const struct sample *sample)
{
    const struct idle_code *idle_code = resolver->setup.idle_code;
    if (UNLIKELY(!sample->origin.pid) && !sample->origin.tid &&
        (sample->cpu_mode == PERF_RECORD_MISC_USER ||
         (idle_code && !idle_code_holds(idle_code, sample))))
        return resolve_outside(resolver, sample);
    return resolve_task(resolver, &sample->origin);
}

static ALWAYS_INLINE uint32_t number_frame(struct resolver *resolver, struct frame frame)
{
    return resolver->frames ? frames_add(resolver->frames, frame)
                            : frames_find(resolver->known_frames, frame);
}

/* Fills `cached`, unless the answer depends on more than the maps. */
uint32_t resolver_load_frame(struct resolver *resolver, const struct task *task,
                             const struct space *space, uint64_t address, bool is_return,
                             struct cached_frame *cached);

uint32_t resolve_uncached(struct resolver *resolver, const struct task *task,
                          const struct space *space, uint64_t address, bool is_return);

static ALWAYS_INLINE struct cached_frame *cache_entry(struct resolver *resolver, uint64_t address,
                                                      uint32_t tag)
{
    return &resolver->cache[((address + ((uint64_t)tag << 32)) * UINT64_C(0x9e3779b97f4a7c15)) >>
                            (64 - FRAME_CACHE_BITS)];
}

static ALWAYS_INLINE uint32_t resolve_address(struct resolver *resolver, const struct task *task,
                                              const struct space *space, uint64_t address,
                                              bool is_return)
{
    if (UNLIKELY(space->skips_cache))
        return resolve_uncached(resolver, task, space, address, is_return);
    uint32_t tag = space->tag | is_return;
    struct cached_frame *cached = cache_entry(resolver, address, tag);
    if (UNLIKELY(cached->address != address || cached->tag != tag))
        return resolver_load_frame(resolver, task, space, address, is_return, cached);
    return cached->frame;
}

/* For an address that may be the kernel's or the user's, as either end of a branch may. */
static inline const struct space *space_of_address(const struct task *task, uint64_t address)
{
    return address >> 63 ? &task->kernel : &task->user;
}

static inline uint32_t resolve_branch_end(struct resolver *resolver, const struct task *task,
                                          uint64_t address)
{
    return resolve_address(resolver, task, space_of_address(task, address), address, false);
}

/*
 * Once the table of frames has outgrown the CPU's caches, most samples wait for their leaf's slot.
 * This starts that load for a record that is yet to come. A wrong guess does no harm.
 */
static ALWAYS_INLINE void resolver_expect(struct resolver *resolver, const struct frames *frames,
                                          const struct record_layout *layout, const uint8_t *record,
                                          size_t readable_bytes)
{
    if (LIKELY(frames_count(frames) < MANY_FRAMES) || readable_bytes < layout->fixed_bytes)
        return;
    uint64_t address = load_u64(record + layout->at_ip, false);
    const struct task *task = task_entry(resolver, load_u32(record + layout->at_tid + 4, false));
    const struct space *space = space_of_address(task, address);
    __builtin_prefetch(cache_entry(resolver, address, space->tag));
    const struct map *map = map_tree_find(space->tree, address);
    if (map)
        frames_prefetch(frames, (struct frame){address + map->bias, map->object,
                                               space == &task->kernel ? FRAME_KERNEL : 0});
}

uint32_t resolve_foreign(struct resolver *resolver, uint16_t cpu_mode);

/* The sampled instruction. */
static ALWAYS_INLINE uint32_t resolve_leaf(struct resolver *resolver, const struct task *task,
                                           const struct sample *sample)
{
    bool in_kernel = sample->cpu_mode == PERF_RECORD_MISC_KERNEL;
    if (UNLIKELY(!in_kernel && sample->cpu_mode != PERF_RECORD_MISC_USER))
        return resolve_foreign(resolver, sample->cpu_mode);
    return resolve_address(resolver, task, in_kernel ? &task->kernel : &task->user, sample->ip,
                           false);
}

/* Writes the leaf and then its callers, and returns how many. There is always one. */
size_t resolve_stack(struct resolver *resolver, const struct task *task,
                     const struct sample *sample, uint32_t frames[MAX_STACK_FRAMES]);
/*
 * Appends the frames of a sample's stack dump to `count` others, but for the sampled one. A stack
 * that is not whole ends in [unknown] or [truncated]. Returns the new count.
 */
size_t resolve_dump(struct resolver *resolver, const struct task *task, const struct sample *sample,
                    uint32_t frames[MAX_STACK_FRAMES], size_t count);
uint32_t resolve_data(struct resolver *resolver, const struct task *task,
                      const struct sample *sample);
