#include "analyzer/derived/off_cpu.h"

#include <inttypes.h>

#include "analyzer/samples/ordered.h"
#include "format/layout.h"
#include "format/synthesize.h"

#define FIRST_WAIT_ADDRESS UINT64_C(0xffffffffffffe000)
#define DERIVED_ID (UINT64_MAX - 1)
#define PENDING_BYTES (64 * KIB)

const struct ksymbol_record wait_symbols[WAIT_STATES] = {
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

struct derived {
    int32_t cpu;
    struct buf pending;
    struct stream stream;
};

struct pairing {
    struct recording *recording;
    uint32_t event;
    struct map64 waiter_numbers, derived_numbers;
    VEC(struct waiter) waiters;
    VEC(struct derived) derived;
    struct buf chain;
    uint64_t last_ns, waits, without_stack, unpaired;
};

static void pairing_deinit(struct pairing *pairing)
{
    VEC_EACH (waiter, &pairing->waiters)
        buf_deinit(&waiter->sample);
    VEC_EACH (derived, &pairing->derived) {
        buf_deinit(&derived->pending);
        stream_deinit(&derived->stream);
    }
    vec_deinit(&pairing->waiters);
    vec_deinit(&pairing->derived);
    map64_deinit(&pairing->waiter_numbers);
    map64_deinit(&pairing->derived_numbers);
    buf_deinit(&pairing->chain);
}

static struct waiter *waiter_of(struct pairing *pairing, int32_t tid)
{
    uint32_t number = map64_number(&pairing->waiter_numbers, (uint32_t)tid);
    vec_extend(&pairing->waiters, (size_t)number + 1);
    return &pairing->waiters.items[number];
}

static struct error *flush(struct pairing *pairing, struct derived *derived)
{
    struct stream *stream = &derived->stream;
    struct span span = {stream->blob.size_bytes, stream->blob.size_bytes + derived->pending.size};
    if (!derived->pending.size)
        return NULL;
    vec_push(&stream->chunks, span);
    derived->pending.size = 0;
    return spool_append(&pairing->recording->spool, derived->pending.data, span.end - span.begin,
                        &stream->blob);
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

    uint32_t number = map64_number(&pairing->derived_numbers, (uint32_t)waiter->since.cpu);
    vec_extend(&pairing->derived, (size_t)number + 1);
    struct derived *derived = &pairing->derived.items[number];
    derived->cpu = waiter->since.cpu;
    sample_encode(&derived->pending, layout->sample_type, DERIVED_ID, &sample);
    return derived->pending.size >= PENDING_BYTES ? flush(pairing, derived) : NULL;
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

/* What the merge passes on is a stream's number, and then a record of it. */
static void pick_record(void *context, size_t worker, const struct stream *stream,
                        struct record record, struct buf *out)
{
    (void)worker;
    const struct pairing *pairing = context;
    bool is_wanted = record.type == PERF_RECORD_SAMPLE
                         ? recording_event_of(pairing->recording, record) == pairing->event
                         : record.type == PERF_RECORD_SWITCH ||
                               record.type == PERF_RECORD_SWITCH_CPU_WIDE ||
                               record.type == PERF_RECORD_FORK || record.type == PERF_RECORD_EXIT;
    if (is_wanted && stream->kind != STREAM_SNAPSHOT) {
        put_u32(out, (uint32_t)(stream - pairing->recording->streams.items));
        buf_add(out, record.bytes, record.size);
    }
}

static struct error *take_record(struct pairing *pairing, const struct stream *stream,
                                 struct record record)
{
    struct sample sample;
    struct side_record side;
    bool is_malformed;
    if (record.type == PERF_RECORD_SAMPLE) {
        if (recording_decode_sample(pairing->recording, stream, record, &sample) == NO_ID)
            return NULL;
        struct waiter *waiter = waiter_of(pairing, sample.origin.tid);
        waiter->sample.size = 0;
        waiter->has_new_sample = waiter->phase != ENDED;
        buf_add(&waiter->sample, record.bytes, waiter->has_new_sample ? record.size : 0);
    } else if (recording_decode_side(pairing->recording, stream, record, &side, &is_malformed)) {
        pairing->last_ns = side.origin.time_ns;
        if (side.type != PERF_RECORD_FORK && side.type != PERF_RECORD_EXIT)
            return side.origin.tid > 0 ? note_switch(pairing, &side) : NULL; /* idling is no wait */
        struct waiter *waiter = waiter_of(pairing, side.task.tid);
        buf_deinit(&waiter->sample);
        *waiter = (struct waiter){.phase = side.type == PERF_RECORD_FORK ? RUNNING : ENDED};
    }
    return NULL;
}

static struct error *take_records(void *context, const struct buf *picked)
{
    struct pairing *pairing = context;
    struct cursor cursor = cursor_over(picked->data, picked->size, false);
    while (cursor.left) {
        const struct stream *stream = &pairing->recording->streams.items[cursor_u32(&cursor)];
        struct record record;
        if (!cursor_record(&cursor, &record))
            break;
        TRY(take_record(pairing, stream, record));
    }
    return NULL;
}

static struct error *add_streams(struct pairing *pairing)
{
    struct recording *recording = pairing->recording;
    VEC_EACH (waiter, &pairing->waiters)
        if (waiter->phase == WAITING)
            TRY(end_wait(pairing, waiter,
                         recording->is_complete
                             ? max_u64(recording->summary.end_ns, pairing->last_ns)
                             : pairing->last_ns));
    VEC_EACH (derived, &pairing->derived) {
        TRY(flush(pairing, derived));
        struct stream *stream = &derived->stream;
        stream->kind = STREAM_SAMPLES;
        stream->label = must_asprintf("cpu%d: times off the CPU", derived->cpu);
        stream->cpu = derived->cpu;
        stream->is_derived = stream->is_verified = true;
        vec_push(&recording->streams, *stream);
        *stream = (struct stream){0};
    }
    map64_set(&recording->event_by_id, DERIVED_ID, pairing->event);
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

static struct error *no_side_job(void *context)
{
    (void)context;
    return NULL;
}

struct error *off_cpu_derive(struct analysis *analysis)
{
    struct recording *recording = &analysis->recording;
    AUTO(pairing_deinit)
    struct pairing pairing = {.recording = recording,
                              .event = (uint32_t)recording->events.count - 1};
    const struct record_layout *layout = &recording->layouts[pairing.event];
    const uint64_t needed =
        COMMON_SAMPLE_TYPE | PERF_SAMPLE_IP | PERF_SAMPLE_PERIOD | PERF_SAMPLE_CALLCHAIN;
    if (layout->swapped || (layout->sample_type & needed) != needed ||
        (layout->sample_type & ~(uint64_t)ENCODABLE_SAMPLE_TYPE)) {
        warn(&recording->warnings, "off-cpu-unreadable",
             "off-cpu is left out; read it on a machine of the byte order that recorded it");
        return NULL;
    }
    AUTO_FREE bool *passes_none = must_calloc(recording->events.count, sizeof(bool));
    struct scan_request request = {recording,
                                   analysis->resolver_setup,
                                   DETAIL_SLICES | DETAIL_SIDEBAND_SLICES,
                                   analysis->threads,
                                   no_side_job,
                                   NULL};
    request.setup.filter = &(struct filter){.passes_event = passes_none};
    AUTO(profile_deinit) struct profile survey = {0};
    TRY(profile_scan(&survey, &request));
    TRY(merge_run(recording, &survey, &(struct merge_consumer){&pairing, pick_record, take_records},
                  analysis->threads));
    TRY(add_streams(&pairing));
    judge_waits(&pairing);
    return NULL;
}
