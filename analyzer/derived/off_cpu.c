#include "analyzer/derived/off_cpu.h"

#include "format/synthesize.h"

/* No kernel has code here. */
#define FIRST_WAIT_ADDRESS UINT64_C(0xffffffffffffe000)

enum wait_state { WAIT_BLOCKED, WAIT_PREEMPTED, WAIT_BEGUN_EARLIER, WAIT_STATES };

static const struct ksymbol_record wait_symbols[WAIT_STATES] = {
    {FIRST_WAIT_ADDRESS, 16, PERF_RECORD_KSYMBOL_TYPE_OOL, 0, "[blocked]"},
    {FIRST_WAIT_ADDRESS + 16, 16, PERF_RECORD_KSYMBOL_TYPE_OOL, 0, "[preempted]"},
    {FIRST_WAIT_ADDRESS + 32, 16, PERF_RECORD_KSYMBOL_TYPE_OOL, 0, "[already waiting]"},
};

bool is_wait_state(const char *function_name)
{
    for (size_t i = 0; *function_name == '[' && i < WAIT_STATES; i++)
        if (!strcmp(function_name, wait_symbols[i].name))
            return true;
    return false;
}

struct waiter {
    enum { NOT_SEEN, RUNNING, WAITING, ENDED } phase;
    enum wait_state state;
    struct origin since;
    struct buf sample; /* of the switch that is under way, or that began the wait */
    bool has_new_sample;
};

struct pairing {
    struct recording *recording;
    struct derived_writer *writer;
    uint32_t event;
    struct map64 waiter_numbers;
    VEC(struct waiter) waiters;
    struct buf chain;
    uint64_t last_ns, waits, without_stack, unpaired;
};

static void destroy(void *state)
{
    struct pairing *pairing = state;
    VEC_EACH (waiter, &pairing->waiters)
        buf_deinit(&waiter->sample);
    vec_deinit(&pairing->waiters);
    map64_deinit(&pairing->waiter_numbers);
    buf_deinit(&pairing->chain);
    free(pairing);
}

static struct waiter *waiter_of(struct pairing *pairing, int32_t tid)
{
    uint32_t number = map64_number(&pairing->waiter_numbers, (uint32_t)tid);
    vec_extend(&pairing->waiters, (size_t)number + 1);
    return &pairing->waiters.items[number];
}

static struct error *end_wait(struct pairing *pairing, struct waiter *waiter, uint64_t until_ns)
{
    const struct record_layout *layout = &pairing->recording->layouts[pairing->event];
    struct sample sample = {0};
    if (!waiter->sample.size ||
        !sample_decode(layout, record_at((const uint8_t *)waiter->sample.data, layout->swapped),
                       &sample))
        sample = (struct sample){0};
    pairing->waits++;
    pairing->without_stack += !sample.callchain_length && waiter->state != WAIT_BEGUN_EARLIER;
    sample.origin = waiter->since;
    sample.period = until_ns - min_u64(until_ns, waiter->since.time_ns);
    sample.cpu_mode = PERF_RECORD_MISC_KERNEL;
    sample.ip = wait_symbols[waiter->state].start;
    pairing->chain.size = 0;
    put_u64(&pairing->chain, PERF_CONTEXT_KERNEL);
    put_u64(&pairing->chain, sample.ip);
    buf_add(&pairing->chain, sample.callchain, sample.callchain_length * sizeof(uint64_t));
    sample.callchain = (const uint8_t *)pairing->chain.data;
    sample.callchain_length += 2;
    return derived_emit(pairing->writer, pairing->event, &sample);
}

static struct error *note_switch(struct pairing *pairing, const struct side_record *side)
{
    struct waiter *waiter = waiter_of(pairing, side->origin.tid);
    uint64_t start_ns = pairing->recording->summary.start_ns;
    if (waiter->phase == ENDED)
        return NULL;
    if (side->context_switch.is_out) {
        pairing->unpaired += waiter->phase == WAITING;
        waiter->sample.size = waiter->has_new_sample ? waiter->sample.size : 0;
        *waiter = (struct waiter){
            WAITING, side->context_switch.was_preempted ? WAIT_PREEMPTED : WAIT_BLOCKED,
            side->origin, waiter->sample, false};
        return NULL;
    }
    bool has_waited = waiter->phase == WAITING;
    if (waiter->phase == NOT_SEEN && start_ns && start_ns < side->origin.time_ns) {
        waiter->since = side->origin;
        waiter->since.time_ns = start_ns;
        waiter->state = WAIT_BEGUN_EARLIER;
        waiter->sample.size = 0;
        has_waited = true;
    }
    waiter->phase = RUNNING;
    return has_waited ? end_wait(pairing, waiter, side->origin.time_ns) : NULL;
}

static struct error *take(void *state, const struct entry *entry)
{
    struct pairing *pairing = state;
    const struct side_record *side = &entry->side;
    if (entry->event == pairing->event) {
        struct waiter *waiter = waiter_of(pairing, entry->sample.origin.tid);
        waiter->sample.size = 0;
        waiter->has_new_sample = waiter->phase != ENDED;
        buf_add(&waiter->sample, entry->record.bytes,
                waiter->has_new_sample ? entry->record.size : 0);
    }
    if (entry->event != NO_ID || entry->stream->kind == STREAM_SNAPSHOT)
        return NULL;
    pairing->last_ns = side->origin.time_ns;
    if (side->type == PERF_RECORD_SWITCH || side->type == PERF_RECORD_SWITCH_CPU_WIDE)
        return side->origin.tid > 0 ? note_switch(pairing, side) : NULL; /* idling is no wait */
    if (side->type == PERF_RECORD_FORK || side->type == PERF_RECORD_EXIT) {
        struct waiter *waiter = waiter_of(pairing, side->task.tid);
        buf_deinit(&waiter->sample);
        *waiter = (struct waiter){.phase = side->type == PERF_RECORD_FORK ? RUNNING : ENDED};
    }
    return NULL;
}

static void judge_waits(const struct pairing *pairing)
{
    struct recording *recording = pairing->recording;
    uint64_t lost = 0;
    VEC_EACH (cpu, &recording->summary.cpus)
        lost += cpu->lost_switches;
    if (recording->events.items[pairing->event].attr.exclude_kernel)
        warn(
            &recording->warnings, "off-cpu-no-stacks",
            "off-cpu has times for each thread but no stacks: a switch happens in the kernel, "
            "which this user may not sample; record as root, or with kernel.perf_event_paranoid=1");
    else if (pairing->without_stack * 100 > pairing->waits)
        warn(&recording->warnings, "off-cpu-no-stacks",
             "%.1f%% of waits lost their stacks; record with a larger -m",
             percent_of(pairing->without_stack, pairing->waits));
    if (lost || recording->incomplete_streams || pairing->unpaired * 100 > pairing->waits)
        warn(&recording->warnings, "off-cpu-uncertain",
             "context switches are missing, so some waits are left out or too long; record again, "
             "with a larger -m");
}

static struct error *finish(void *state)
{
    struct pairing *pairing = state;
    const struct recording *recording = pairing->recording;
    uint64_t end_ns =
        max_u64(recording->is_complete ? recording->summary.end_ns : 0, pairing->last_ns);
    VEC_EACH (waiter, &pairing->waiters)
        if (waiter->phase == WAITING)
            TRY(end_wait(pairing, waiter, end_ns));
    judge_waits(pairing);
    return NULL;
}

static void *begin(struct recording *recording, struct derived_writer *writer, bool *wants_event,
                   uint64_t *side_types)
{
    uint32_t event = (uint32_t)recording->events.count - 1;
    const struct record_layout *layout = &recording->layouts[event];
    const uint64_t needed =
        COMMON_SAMPLE_TYPE | PERF_SAMPLE_IP | PERF_SAMPLE_PERIOD | PERF_SAMPLE_CALLCHAIN;
    if (layout->swapped || (layout->sample_type & needed) != needed ||
        (layout->sample_type & ~(uint64_t)ENCODABLE_SAMPLE_TYPE)) {
        warn(&recording->warnings, "off-cpu-unreadable",
             "off-cpu is left out; read it on a machine of the byte order that recorded it");
        return NULL;
    }
    wants_event[event] = true;
    *side_types |= RECORD_TYPE_BIT(PERF_RECORD_SWITCH) |
                   RECORD_TYPE_BIT(PERF_RECORD_SWITCH_CPU_WIDE) |
                   RECORD_TYPE_BIT(PERF_RECORD_FORK) | RECORD_TYPE_BIT(PERF_RECORD_EXIT);
    struct pairing *pairing = must_malloc(sizeof(*pairing));
    *pairing = (struct pairing){.recording = recording, .writer = writer, .event = event};
    return pairing;
}

static bool applies(const struct recording *recording)
{
    return recording->features.has_off_cpu;
}

const struct deriver off_cpu_deriver = {applies, wait_symbols, WAIT_STATES, begin,
                                        take,    finish,       destroy};
