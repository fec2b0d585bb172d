#include "analyzer/derived/derived.h"

#include "analyzer/derived/off_cpu.h"
#include "format/synthesize.h"

#define PENDING_BYTES (64 * KIB)
/* The id of event n's derived samples is this less n. */
#define FIRST_DERIVED_ID (UINT64_MAX - 1)

static const struct deriver *const derivers[] = {&off_cpu_deriver};
enum { DERIVERS = ARRAY_SIZE(derivers) };

struct derived_writer {
    struct recording *recording;
    struct map64 cpu_numbers;
    VEC(struct derived_stream {
        struct buf pending;
        struct stream stream;
    }) streams; /* one for each CPU */
    void *states[DERIVERS];
};

static void derived_writer_deinit(struct derived_writer *writer)
{
    for (size_t i = 0; i < DERIVERS; i++)
        if (writer->states[i])
            derivers[i]->destroy(writer->states[i]);
    VEC_EACH (derived, &writer->streams) {
        buf_deinit(&derived->pending);
        stream_deinit(&derived->stream);
    }
    vec_deinit(&writer->streams);
    map64_deinit(&writer->cpu_numbers);
}

void derived_declare(struct recording *recording)
{
    for (size_t i = 0; i < DERIVERS; i++)
        for (size_t n = 0; derivers[i]->applies(recording) && n < derivers[i]->symbol_count; n++)
            vec_push(&recording->derived_symbols, derivers[i]->symbols[n]);
}

bool derived_are_any(const struct recording *recording)
{
    for (size_t i = 0; i < DERIVERS; i++)
        if (derivers[i]->applies(recording))
            return true;
    return false;
}

static struct error *flush(struct derived_writer *writer, struct derived_stream *derived)
{
    struct stream *stream = &derived->stream;
    struct span span = {stream->blob.size_bytes, stream->blob.size_bytes + derived->pending.size};
    if (!derived->pending.size)
        return NULL;
    vec_push(&stream->chunks, span);
    derived->pending.size = 0;
    return spool_append(&writer->recording->spool, derived->pending.data, span.end - span.begin,
                        &stream->blob);
}

struct error *derived_emit(struct derived_writer *writer, uint32_t event,
                           const struct sample *sample)
{
    int32_t cpu = sample->origin.cpu;
    uint32_t number = map64_number(&writer->cpu_numbers, (uint32_t)cpu);
    if (number >= writer->streams.count)
        vec_push(&writer->streams,
                 (struct derived_stream){
                     .stream = {.kind = STREAM_SAMPLES,
                                .label = must_asprintf("cpu%d: derived samples", cpu),
                                .cpu = cpu,
                                .is_derived = true,
                                .is_verified = true}});
    struct derived_stream *derived = &writer->streams.items[number];
    sample_encode(&derived->pending, writer->recording->layouts[event].sample_type,
                  FIRST_DERIVED_ID - event, sample);
    return derived->pending.size >= PENDING_BYTES ? flush(writer, derived) : NULL;
}

static struct error *take_window(void *argument, struct window *window)
{
    const struct derived_writer *writer = argument;
    for (struct entry entry; window_next(window, &entry);)
        for (size_t i = 0; i < DERIVERS; i++)
            if (writer->states[i])
                TRY(derivers[i]->take(writer->states[i], &entry));
    return NULL;
}

static struct error *add_streams(struct derived_writer *writer)
{
    struct recording *recording = writer->recording;
    VEC_EACH (derived, &writer->streams) {
        TRY(flush(writer, derived));
        vec_push(&recording->streams, derived->stream);
        derived->stream = (struct stream){0};
    }
    for (uint32_t event = 0; recording->event_by_id.count && event < recording->events.count;
         event++)
        map64_set(&recording->event_by_id, FIRST_DERIVED_ID - event, event);
    return NULL;
}

struct error *derived_add(struct recording *recording, const slice_vec *slices)
{
    AUTO(derived_writer_deinit) struct derived_writer writer = {.recording = recording};
    AUTO_FREE bool *wants_event = must_calloc(recording->events.count, sizeof(bool));
    struct ordered_request request = {
        .recording = recording, .slices = slices, .wants_event = wants_event};
    for (size_t i = 0; i < DERIVERS; i++)
        if (derivers[i]->applies(recording))
            writer.states[i] =
                derivers[i]->begin(recording, &writer, wants_event, &request.side_types);
    TRY(ordered_read_all(&request, &(struct ordered_consumer){&writer, NULL, take_window}));
    for (size_t i = 0; i < DERIVERS; i++)
        if (writer.states[i])
            TRY(derivers[i]->finish(writer.states[i]));
    return add_streams(&writer);
}
