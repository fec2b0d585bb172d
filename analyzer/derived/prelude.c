/*
 * What must be known before the ends of intervals are paired: when the recording began and ended,
 * when records may have been lost, and whether it was made in a PID namespace.
 */
#include "analyzer/derived/deriving.h"

#include "common/sort.h"

enum { ENOUGH_EQUAL_IDS = 16 };

struct prelude {
    struct deriving *deriving;
    bool needs_losses;
    size_t equal_ids;
    struct map64 cpu_numbers;
    u64_vec last_ns; /* of each CPU's samples */
    VEC(struct blind_time) losses;
};

static void prelude_deinit(struct prelude *prelude)
{
    map64_deinit(&prelude->cpu_numbers);
    vec_deinit(&prelude->last_ns);
    vec_deinit(&prelude->losses);
}

static uint64_t *last_time_on(struct prelude *prelude, int32_t cpu)
{
    uint32_t number = map64_number(&prelude->cpu_numbers, (uint32_t)cpu);
    vec_extend(&prelude->last_ns, (size_t)number + 1);
    return &prelude->last_ns.items[number];
}

static void note_ids(struct prelude *prelude, const struct entry *entry)
{
    struct deriving *deriving = prelude->deriving;
    const struct sample *sample = &entry->sample;
    if (!attr_has_payload(&deriving->recording->events.items[entry->event].attr) ||
        sample->payload.left < PAYLOAD_HEADER_BYTES || sample->origin.tid <= 0)
        return;
    uint32_t id = load_u32(sample->payload.at + PAYLOAD_PID, false);
    prelude->equal_ids += id == (uint32_t)sample->origin.tid;
    deriving->threads.is_in_namespace |= id != (uint32_t)sample->origin.tid && !prelude->equal_ids;
    if (deriving->threads.is_in_namespace && map64_get(&deriving->first_local_ids, id) == NO_ID)
        map64_set(&deriving->first_local_ids, id, (uint32_t)sample->origin.tid);
}

static struct error *take_window(void *argument, struct window *window)
{
    struct prelude *prelude = argument;
    for (struct entry entry = {0}; window_next(window, &entry);) {
        const struct origin *origin =
            entry.event == NO_ID ? &entry.side.origin : &entry.sample.origin;
        uint64_t *last_ns = last_time_on(prelude, origin->cpu);
        if (entry.event != NO_ID)
            note_ids(prelude, &entry);
        else
            vec_push(&prelude->losses, (struct blind_time){*last_ns, origin->time_ns});
        *last_ns = origin->time_ns;
    }
    return NULL;
}

static bool knows_enough(const struct prelude *prelude)
{
    return !prelude->needs_losses && !prelude->deriving->threads.is_in_namespace &&
           (prelude->equal_ids >= ENOUGH_EQUAL_IDS ||
            !prelude->deriving->recording->tracing.header_page.size);
}

/* Most recordings need only their first records read. */
static struct error *read_ahead(struct prelude *prelude, const slice_vec *slices)
{
    const struct ordered_request request = {
        .recording = prelude->deriving->recording,
        .slices = slices,
        .side_types = prelude->needs_losses ? RECORD_TYPE_BIT(PERF_RECORD_LOST) : 0};
    struct ordered_cursor *cursor = ordered_open(&request);
    struct error *error = NULL;
    for (size_t windows = 1; !error && !ordered_is_done(cursor) && !knows_enough(prelude);
         windows *= 2)
        error =
            ordered_read(cursor, &(struct ordered_consumer){prelude, NULL, take_window}, windows);
    ordered_close(cursor);
    return error;
}

/* A recorder that was killed had written each ring up to another time. */
static void add_unwritten_end(struct prelude *prelude)
{
    const struct recording *recording = prelude->deriving->recording;
    uint64_t whole_until_ns = UINT64_MAX;
    VEC_EACH (stream, &recording->streams)
        if (stream->kind == STREAM_SIDEBAND && stream->whole_until_ns)
            whole_until_ns = min_u64(whole_until_ns, stream->whole_until_ns);
    if (whole_until_ns < UINT64_MAX && (!recording->has_summary || recording->summary.error))
        vec_push(&prelude->losses, (struct blind_time){whole_until_ns, UINT64_MAX});
}

static void join_losses(struct deriving *deriving, struct prelude *prelude)
{
    vec_sort_by_key(&prelude->losses);
    VEC_EACH (loss, &prelude->losses) {
        struct blind_time *last = deriving->losses.count ? vec_last(&deriving->losses) : NULL;
        if (last && loss->from_ns <= last->until_ns)
            last->until_ns = max_u64(last->until_ns, loss->until_ns);
        else
            vec_push(&deriving->losses, *loss);
    }
    /* What is still open when the records give out lasted at least until then. */
    if (deriving->losses.count && vec_last(&deriving->losses)->until_ns == UINT64_MAX)
        deriving->end_ns = min_u64(deriving->end_ns, vec_last(&deriving->losses)->from_ns);
}

struct error *prelude_read(struct deriving *deriving, const struct survey *survey)
{
    const struct recording *recording = deriving->recording;
    const struct summary *summary = &recording->summary;
    uint64_t first_ns = survey->first_ns, last_ns = survey->last_ns;
    VEC_EACH (slice, survey->slices) {
        if (recording->streams.items[slice->stream].kind != STREAM_SAMPLES ||
            !deriving->has_switch_records)
            continue;
        first_ns = min_u64(first_ns, slice->first_ns);
        last_ns = max_u64(last_ns, slice->last_ns);
    }
    deriving->begin_ns = summary->start_ns ? summary->start_ns : first_ns;
    deriving->end_ns = max_u64(recording->is_complete ? summary->end_ns : 0, last_ns);
    /* Where all CPUs share a stream, the scan cannot tell when a loss began. */
    AUTO(prelude_deinit)
    struct prelude prelude = {.deriving = deriving,
                              .needs_losses =
                                  survey->losses.count && recording->traits.lacks_cpu_streams};
    VEC_EACH (loss, &survey->losses)
        vec_push(&prelude.losses, *loss);
    TRY(read_ahead(&prelude, survey->slices));
    add_unwritten_end(&prelude);
    VEC_EACH (missing, &recording->breaks)
        if (missing->begin < missing->end)
            vec_push(&prelude.losses, (struct blind_time){missing->begin, missing->end});
    join_losses(deriving, &prelude);
    return NULL;
}

bool losses_overlap(const struct deriving *deriving, uint64_t from_ns, uint64_t until_ns)
{
    size_t begun = until_ns ? vec_count_up_to(&deriving->losses, until_ns - 1) : 0;
    return begun && deriving->losses.items[begun - 1].until_ns > from_ns;
}
