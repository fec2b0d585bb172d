#include "analyzer/live/unwinding.h"

#include "analyzer/live/current_code.h"
#include "analyzer/live/current_maps.h"
#include "analyzer/samples/resolver.h"
#include "format/layout.h"
#include "format/synthesize.h"

#include <unistd.h>

/* Past this many frames, a worker starts its tables afresh. */
enum { MAX_KNOWN_FRAMES = 1 << 17, LAST_RETRY_US = 200 };

/* What a thread needs while it unwinds. There are only as many as have been at work at once. */
struct worker {
    struct resolver *resolver;
    struct frames frames;
    struct rule_asker asker;
    uint32_t maps_version, rules_version;
    struct task task; /* the last that was sampled */
    struct buf joined;
    uint32_t stack[MAX_STACK_FRAMES];
    uint64_t chain[MAX_ENCODED_CHAIN], registers[MAX_REGISTERS];
};

struct unwinding {
    const struct record_options *options;
    const struct architecture *architecture;
    struct filter no_filter;
    VEC(struct record_layout) layouts; /* by event */
    struct current_rules *rules;
    struct current_maps maps;
    pthread_mutex_t lock;
    VEC(struct worker *) idle_workers;
};

static struct worker *worker_create(struct unwinding *unwinding)
{
    struct worker *worker = must_calloc(1, sizeof(*worker));
    worker->asker.rules = unwinding->rules;
    worker->resolver =
        resolver_create(&(struct resolver_setup){.machine = &unwinding->maps.machine,
                                                 .filter = &unwinding->no_filter,
                                                 .recognize = current_code_recognize,
                                                 .rules = current_rules_source(&worker->asker),
                                                 .architecture = unwinding->architecture});
    worker->resolver->frames = &worker->frames;
    return worker;
}

/* The model stands still until the worker is given back. */
static struct worker *take_worker(struct unwinding *unwinding)
{
    struct current_maps *maps = &unwinding->maps;
    pthread_rwlock_rdlock(&maps->lock);
    pthread_mutex_lock(&unwinding->lock);
    struct worker *worker = unwinding->idle_workers.count
                                ? unwinding->idle_workers.items[--unwinding->idle_workers.count]
                                : NULL;
    pthread_mutex_unlock(&unwinding->lock);
    worker = worker ? worker : worker_create(unwinding);
    bool starts_afresh = worker->rules_version != maps->rules_version ||
                         frames_count(&worker->frames) > MAX_KNOWN_FRAMES;
    if (starts_afresh) {
        frames_deinit(&worker->frames);
        worker->frames = (struct frames){0};
        worker->resolver->rules.count = 0;
    }
    if (starts_afresh || worker->maps_version != maps->maps_version)
        resolver_forget_addresses(worker->resolver);
    worker->maps_version = maps->maps_version;
    worker->rules_version = maps->rules_version;
    worker->task.length_ns = 0;
    return worker;
}

static void give_back(struct unwinding *unwinding, struct worker *worker)
{
    pthread_mutex_lock(&unwinding->lock);
    vec_push(&unwinding->idle_workers, worker);
    pthread_mutex_unlock(&unwinding->lock);
    pthread_rwlock_unlock(&unwinding->maps.lock);
}

/* Puts the frames of a sample's dump into the worker's stack, and returns how many. */
static size_t walk(struct worker *worker, const struct sample *sample)
{
    struct task *task = &worker->task;
    const struct origin *origin = &sample->origin;
    if (task->tid != origin->tid || task->pid != origin->pid ||
        origin->time_ns - task->from_ns >= task->length_ns)
        resolver_load_task(worker->resolver, task, origin);
    worker->asker.pid = origin->pid;
    return resolve_dump(worker->resolver, task, sample, worker->stack, 0);
}

/* A file that gave no rule may be no ELF, and have its tables in a jitdump. */
static bool awaits_log(const struct worker *worker, const struct sample *sample, size_t depth)
{
    struct resolver *resolver = worker->resolver;
    for (size_t i = 0; i <= depth; i++) {
        uint32_t id = i < depth ? worker->stack[i] : resolve_leaf(resolver, &worker->task, sample);
        struct frame frame = frame_of(&worker->frames, id);
        if (frame.object == OBJECT_JIT
                ? frame.offset == CODE_AWAITS_LOG
                : lineage_may_have_tables(&worker->task.lineage) &&
                      object_may_be_no_elf(&resolver->setup.machine->objects.items[frame.object]) &&
                      id < resolver->rules.count && !resolver->rules.items[id].rule)
            return true;
    }
    return false;
}

/* Whether the analyzer, which has all the sideband and the logs of JITs, might find another stack.
 */
static bool is_doubtful(const struct unwinding *unwinding, const struct worker *worker,
                        const struct sample *sample, size_t depth)
{
    if (worker->resolver->lacked_rule || sample->origin.time_ns < unwinding->maps.oldest_ns)
        return true;
    bool is_broken =
        depth && frame_of(&worker->frames, worker->stack[depth - 1]).object == OBJECT_UNKNOWN;
    if (is_broken &&
        (worker->task.certain_from_ns || lineage_may_have_tables(&worker->task.lineage)))
        return true;
    if (UNLIKELY(current_code_may_await_log(&worker->task)) && awaits_log(worker, sample, depth))
        return true;
    if (LIKELY(!worker->task.certain_from_ns))
        return false;
    uint32_t flags =
        frame_of(&worker->frames, resolve_leaf(worker->resolver, &worker->task, sample)).flags;
    for (size_t i = 0; i < depth; i++)
        flags |= frame_of(&worker->frames, worker->stack[i]).flags;
    return flags & FRAME_UNCERTAIN;
}

/* Each exact address, as against a return address, begins a part of the chain. See SPEC.md. */
static void extend_chain(struct worker *worker, struct sample *sample, size_t depth)
{
    const struct resolver *resolver = worker->resolver;
    uint64_t *chain = worker->chain;
    size_t length = min_u64(sample->callchain_length, MAX_ENCODED_CHAIN / 2), done = 0;
    memcpy(chain, sample->callchain, length * sizeof(*chain));
    if (sample->cpu_mode == PERF_RECORD_MISC_USER || !depth || !resolver->is_exact[0])
        chain[length++] = PERF_CONTEXT_USER;
    if (sample->cpu_mode == PERF_RECORD_MISC_USER)
        chain[length++] = sample->ip;
    for (; done < depth && length < MAX_ENCODED_CHAIN - 2; done++) {
        if (UNLIKELY(resolver->is_exact[done]))
            chain[length++] = PERF_CONTEXT_USER;
        chain[length++] = resolver->addresses[done];
    }
    if (depth && (done < depth ||
                  frame_of(&worker->frames, worker->stack[depth - 1]).object == OBJECT_TRUNCATED))
        chain[length - 1] = CHAIN_CUT;
    sample->callchain = (const uint8_t *)chain;
    sample->callchain_length = (uint32_t)length;
}

/* A wait's futex is its system call's first argument. No other register is kept. */
static void keep_only_argument(struct worker *worker, struct sample *sample, int place)
{
    memset(worker->registers, 0, sizeof(worker->registers));
    worker->registers[place] =
        load_u64(sample->user_registers.at + place * sizeof(uint64_t), false);
    sample->user_registers.at = (const uint8_t *)worker->registers;
    sample->user_stack = (struct cursor){0};
    sample->has_stack_dump = sample->user_stack_is_full = false;
}

/* False if it had better wait for a file. */
static bool unwind_sample(const struct unwinding *unwinding, struct worker *worker,
                          const struct record_layout *layout, struct sample *sample, bool may_wait)
{
    enum keep keep = unwinding->options->keep_dumps;
    bool keeps_dump = false;
    if (sample->has_stack_dump && (sample->cpu_mode == PERF_RECORD_MISC_USER ||
                                   sample->cpu_mode == PERF_RECORD_MISC_KERNEL)) {
        size_t depth = walk(worker, sample);
        if (UNLIKELY(worker->resolver->lacked_rule) && worker->asker.is_coming && may_wait)
            return false;
        keeps_dump = keep != KEEP_NONE && is_doubtful(unwinding, worker, sample, depth);
        if (!keeps_dump)
            extend_chain(worker, sample, depth);
    }
    if (keeps_dump || keep == KEEP_ALL)
        return true;
    const struct event *event =
        &unwinding->options->events.items[layout - unwinding->layouts.items];
    int place = event->source_of && keep != KEEP_NONE && event_is_source_of(event, SOURCE_SCHED)
                    ? argument_place(unwinding->architecture, sample)
                    : -1;
    if (place >= 0)
        keep_only_argument(worker, sample, place);
    else
        sample_drop_dump(sample);
    return true;
}

/* NULL for a record that is no sample of ours. */
static const struct record_layout *layout_of(const struct unwinding *unwinding,
                                             struct capture_cpu *cpu, struct record record)
{
    const struct record_layout *layouts = unwinding->layouts.items;
    if (record.type != PERF_RECORD_SAMPLE || unwinding->layouts.count == 1)
        return record.type == PERF_RECORD_SAMPLE ? layouts : NULL;
    pthread_mutex_lock(&cpu->ids_lock);
    uint32_t event = map64_get(&cpu->event_by_id, record_event_id(layouts, record));
    pthread_mutex_unlock(&cpu->ids_lock);
    return event == NO_ID ? NULL : &layouts[event];
}

/* Returns whether it stopped to wait for a file. */
static bool unwind_until(struct unwinding *unwinding, struct capture_cpu *cpu, uint64_t head,
                         uint64_t until_ns, bool is_last)
{
    struct ring *ring = &cpu->samples;
    struct worker *worker = take_worker(unwinding);
    bool is_waiting = false;
    while (ring->tail < head) {
        const struct ring_span span = ring_take(ring, head, 0);
        const struct record record = record_at(ring_span_bytes(&span, &worker->joined), false);
        const struct record_layout *layout = layout_of(unwinding, cpu, record);
        struct sample sample;
        if (layout && sample_decode(layout, record, &sample)) {
            bool has_room = is_last || head - ring->tail < ring->size_bytes / 2;
            if (sample.origin.time_ns > until_ns ||
                (is_waiting = !unwind_sample(unwinding, worker, layout, &sample, has_room)))
                break;
            cpu->kept_dumps += sample.has_stack_dump;
            sample_encode(&cpu->unwound, layout->sample_type, record_event_id(layout, record),
                          &sample);
        } else {
            /* Of a sample that makes no sense, only enough for a reader to count it. */
            size_t start = record_begin(&cpu->unwound, record.type, record.misc);
            if (record.type != PERF_RECORD_SAMPLE)
                buf_add(&cpu->unwound, record.bytes + RECORD_HEADER_BYTES,
                        record.size - RECORD_HEADER_BYTES);
            record_end(&cpu->unwound, start);
        }
        ring_release(ring, span.size_bytes);
    }
    give_back(unwinding, worker);
    return is_waiting;
}

static bool unwind(struct unwinding *unwinding, struct capture_cpu *cpu, bool is_last)
{
    uint64_t head = cpu->is_sampled ? ring_head(&cpu->samples) : 0;
    /* New maps are worth a sweep by themselves, so that their files are opened in good time. */
    if (head == cpu->samples.tail && !current_maps_lag(&unwinding->maps, cpu))
        return false;
    bool is_urgent = is_last || head - cpu->samples.tail > cpu->samples.size_bytes / 2;
    uint64_t until_ns = current_maps_catch_up(&unwinding->maps, is_urgent);
    while (head != cpu->samples.tail && unwind_until(unwinding, cpu, head, until_ns, is_last)) {
        if (!is_last)
            return true;
        usleep(LAST_RETRY_US);
    }
    return false;
}

static uint64_t follow(struct unwinding *unwinding, const struct capture_cpu *cpu)
{
    return current_maps_follow(&unwinding->maps, cpu);
}

static void begin(struct unwinding *unwinding, struct buf *snapshot)
{
    current_maps_begin(&unwinding->maps, snapshot);
}

static bool await_snapshot(struct unwinding *unwinding)
{
    return current_maps_await_snapshot(&unwinding->maps);
}

static struct error *create(const struct capture *capture, const struct record_clock *clock,
                            struct unwinding **created)
{
    struct unwinding *unwinding = *created = must_malloc(sizeof(*unwinding));
    *unwinding = (struct unwinding){.options = capture->options,
                                    .architecture = architecture_of(NULL, USER_REGISTER_MASK),
                                    .lock = PTHREAD_MUTEX_INITIALIZER};
    VEC_EACH (event, &capture->options->events)
        vec_push(&unwinding->layouts, record_layout_of(&event->attr, false));
    TRY(current_rules_create(unwinding->architecture, record_options_rotate(capture->options),
                             &unwinding->rules));
    current_maps_init(&unwinding->maps, capture, clock, unwinding->rules);
    return NULL;
}

static void destroy(struct unwinding *unwinding)
{
    VEC_EACH (worker, &unwinding->idle_workers) {
        resolver_destroy((*worker)->resolver);
        frames_deinit(&(*worker)->frames);
        buf_deinit(&(*worker)->joined);
        free(*worker);
    }
    vec_deinit(&unwinding->idle_workers);
    vec_deinit(&unwinding->layouts);
    current_rules_destroy(unwinding->rules);
    current_maps_deinit(&unwinding->maps);
    free(unwinding);
}

const struct unwinding_operations unwinding_operations = {create, begin,  await_snapshot,
                                                          follow, unwind, destroy};
