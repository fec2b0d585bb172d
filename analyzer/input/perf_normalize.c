/*
 * Three kinds of perf.data have samples that mean nothing by themselves, and so cannot be scanned
 * in any order. They are rewritten, once and in file order, as plain samples:
 *
 * - with counter values (`-e '{a,b}:S'`), a sample stands for one of each event, weighing what its
 *   counter has gained since the last;
 * - with a deferred call chain, the user stack comes in a later record;
 * - with no times (`--per-thread`), only the position in the file says which map was current.
 *
 * A recording of our own can be of the first kind.
 */
#include "analyzer/input/perf_data.h"

#include "format/synthesize.h"

struct normalizer {
    struct recording *recording;
    int spool;
    struct buf out, callchain;
    uint64_t written_bytes, position;
    uint64_t common_type;
    struct intern counters; /* id and thread */
    u64_vec last_values;    /* by counter */
    struct map64 deferred;  /* cookie and thread -> chain */
    struct intern chains;
};

static void normalizer_deinit(struct normalizer *normalizer)
{
    buf_deinit(&normalizer->out);
    buf_deinit(&normalizer->callchain);
    intern_deinit(&normalizer->counters);
    vec_deinit(&normalizer->last_values);
    map64_deinit(&normalizer->deferred);
    intern_deinit(&normalizer->chains);
}

static bool lacks_times(const struct recording *recording)
{
    VEC_EACH (event, &recording->events)
        if (!(event->attr.sample_type & PERF_SAMPLE_TIME) || !event->attr.sample_id_all)
            return true;
    return false;
}

bool perf_needs_normalizing(const struct recording *recording, const struct perf_extract *extract)
{
    return recording_has_field(recording, PERF_SAMPLE_READ) || extract->has_deferred ||
           lacks_times(recording);
}

static uint64_t new_type(const struct normalizer *normalizer, uint32_t event)
{
    const struct event *events = normalizer->recording->events.items;
    uint64_t type = events[event].attr.sample_type,
             leaders = events[events[event].leader].attr.sample_type;
    /* A member that is only read has the stack of the sample that read it. */
    type |= leaders & PERF_SAMPLE_READ ? leaders & ~(uint64_t)PERF_SAMPLE_RAW : 0;
    return (type & (ENCODABLE_SAMPLE_TYPE | PROCESSOR_SAMPLE_TYPE)) | normalizer->common_type;
}

/* Cookies are unique within a CPU's lifetime of 2^32 of them, and tell CPUs apart. */
static void note_deferred(struct normalizer *normalizer, const struct stream *stream,
                          struct record record)
{
    if (record.type != RECORD_DEFERRED_CALLCHAIN)
        return;
    struct cursor body = cursor_over(record.bytes + RECORD_HEADER_BYTES,
                                     record.size - RECORD_HEADER_BYTES, stream->swapped);
    uint64_t cookie = cursor_u64(&body), length = cursor_u64(&body);
    const uint8_t *chain = cursor_take_array(&body, length, sizeof(uint64_t));
    if (chain)
        map64_set(&normalizer->deferred, cookie,
                  intern_bytes(&normalizer->chains, chain, length * sizeof(uint64_t)));
}

static void join_deferred(struct normalizer *normalizer, struct sample *sample)
{
    if (sample->callchain_length < 2)
        return;
    size_t kept_bytes = (sample->callchain_length - 2) * sizeof(uint64_t);
    if (load_u64(sample->callchain + kept_bytes, sample->swapped) != CONTEXT_USER_DEFERRED)
        return;
    struct buf *joined = &normalizer->callchain;
    joined->size = 0;
    buf_add(joined, sample->callchain, kept_bytes);
    put_u64(joined, sample->swapped ? __builtin_bswap64(PERF_CONTEXT_USER) : PERF_CONTEXT_USER);
    uint32_t chain = map64_get(&normalizer->deferred,
                               load_u64(sample->callchain + kept_bytes + 8, sample->swapped));
    if (chain != NO_ID)
        buf_add(joined, intern_key(&normalizer->chains, chain),
                (intern_length(&normalizer->chains, chain) - 1) * sizeof(uint32_t));
    sample->callchain = (const uint8_t *)joined->data;
    sample->callchain_length = (uint32_t)(joined->size / sizeof(uint64_t));
}

/* A bare header, for the scan to count. */
static void write_undecodable(struct normalizer *normalizer)
{
    record_end(&normalizer->out, record_begin(&normalizer->out, PERF_RECORD_SAMPLE, 0));
}

static void write_counters(struct normalizer *normalizer, uint32_t leader, struct sample *sample)
{
    const struct recording *recording = normalizer->recording;
    const struct perf_event_attr *attr = &recording->events.items[leader].attr;
    const uint64_t format = attr->read_format;
    size_t time_bytes = sizeof(uint64_t) * (!!(format & PERF_FORMAT_TOTAL_TIME_ENABLED) +
                                            !!(format & PERF_FORMAT_TOTAL_TIME_RUNNING));
    bool is_group = format & PERF_FORMAT_GROUP;
    struct cursor values = sample->counters;
    cursor_take(&values, is_group ? sizeof(uint64_t) + time_bytes : 0);
    for (uint32_t nth = 0; values.left; nth++) {
        uint64_t value = cursor_u64(&values);
        cursor_take(&values, is_group ? 0 : time_bytes);
        uint64_t id = format & PERF_FORMAT_ID ? cursor_u64(&values) : leader + nth;
        cursor_take(&values, format & READ_FORMAT_LOST ? sizeof(uint64_t) : 0);
        uint32_t event =
            format & PERF_FORMAT_ID ? map64_get(&recording->event_by_id, id) : leader + nth;
        event = recording->events.count == 1 ? 0 : event;
        if (event >= recording->events.count) {
            write_undecodable(normalizer);
            continue;
        }
        const uint32_t key[] = {(uint32_t)id, (uint32_t)(id >> 32),
                                attr->inherit ? (uint32_t)sample->origin.tid : 0};
        uint32_t counter = intern_add(&normalizer->counters, key, ARRAY_SIZE(key));
        /* What a counter gained before the oldest sample that was kept is nobody's. */
        const struct features *features = &recording->features;
        bool lacks_start =
            (features->is_flight_recording || features->segment.number > features->segment.run) &&
            counter == normalizer->last_values.count;
        vec_extend(&normalizer->last_values, counter + 1);
        uint64_t *last = &normalizer->last_values.items[counter];
        sample->period =
            value >= *last ? value - *last : value; /* a new thread with an old id starts again */
        *last = value;
        if (sample->period && !lacks_start)
            sample_encode(&normalizer->out, new_type(normalizer, event), event + 1, sample);
    }
}

static void rewrite(struct normalizer *normalizer, const struct stream *stream,
                    struct record record)
{
    struct recording *recording = normalizer->recording;
    normalizer->position++;
    if (record.type != PERF_RECORD_SAMPLE) {
        struct side_record side;
        bool is_malformed;
        if (!recording_decode_side(recording, stream, record, &side, &is_malformed))
            return;
        side.origin.time_ns = recording->has_no_times ? normalizer->position : side.origin.time_ns;
        side_record_encode(&normalizer->out, normalizer->common_type, 0, &side);
        return;
    }
    struct sample sample = {0};
    uint32_t event = recording_decode_sample(recording, stream, record, &sample);
    if (event == NO_ID) {
        write_undecodable(normalizer);
        return;
    }
    sample.origin.time_ns = recording->has_no_times ? normalizer->position : sample.origin.time_ns;
    join_deferred(normalizer, &sample);
    if (sample.counters.left)
        write_counters(normalizer, event, &sample);
    else
        sample_encode(&normalizer->out, new_type(normalizer, event), event + 1, &sample);
}

static struct error *each_record(struct normalizer *normalizer, const struct stream *stream,
                                 void (*visit)(struct normalizer *, const struct stream *,
                                               struct record))
{
    AUTO(reader_deinit) struct reader reader = {0};
    VEC_EACH (chunk, &stream->chunks) {
        reader_seek(&reader, stream, *chunk);
        for (struct record record; reader_next(&reader, &record);)
            visit(normalizer, stream, record);
        TRY(reader.error);
        TRY(environment_progress(&normalizer->recording->environment, NULL, 0));
        normalizer->written_bytes += normalizer->out.size;
        TRY(spool_write(normalizer->spool, &normalizer->out));
    }
    return NULL;
}

static void adopt_new_layouts(struct normalizer *normalizer)
{
    struct recording *recording = normalizer->recording;
    map64_deinit(&recording->event_by_id);
    map64_set(&recording->event_by_id, 0, 0);
    for (uint32_t i = (uint32_t)recording->events.count; i--;) { /* leaders after their members */
        struct perf_event_attr *attr = &recording->events.items[i].attr;
        const struct perf_event_attr *leaders =
            &recording->events.items[recording->events.items[i].leader].attr;
        if (leaders->sample_type & PERF_SAMPLE_READ) {
            attr->sample_regs_user = leaders->sample_regs_user;
            attr->sample_stack_user = leaders->sample_stack_user;
            attr->exclude_callchain_user = leaders->exclude_callchain_user;
            attr->branch_sample_type = leaders->branch_sample_type;
        }
        attr->sample_type = new_type(normalizer, i);
        attr->branch_sample_type &= ENCODABLE_BRANCH_TYPE;
        attr->sample_id_all = 1;
        map64_set(&recording->event_by_id, i + 1, i);
    }
    recording_set_layouts(recording, false);
}

struct error *perf_normalize(struct recording *recording)
{
    AUTO(normalizer_deinit)
    struct normalizer normalizer = {.recording = recording,
                                    .common_type =
                                        COMMON_SAMPLE_TYPE | PERF_SAMPLE_IP | PERF_SAMPLE_PERIOD};
    VEC_EACH (event, &recording->events)
        normalizer.common_type |= event->attr.sample_type & PERF_SAMPLE_CPU;
    recording->has_no_times = recording->traits.has_one_ring && lacks_times(recording);
    TRY(recording_add_spool(recording, &normalizer.spool));
    VEC_EACH (stream, &recording->streams)
        TRY(each_record(&normalizer, stream, note_deferred));
    VEC_EACH (stream, &recording->streams) {
        uint64_t start = normalizer.written_bytes;
        TRY(each_record(&normalizer, stream, rewrite));
        blob_deinit(&stream->blob);
        blob_add_extent(&stream->blob, normalizer.spool, start, normalizer.written_bytes - start);
        stream->swapped = false;
    }
    adopt_new_layouts(&normalizer);
    return NULL;
}
