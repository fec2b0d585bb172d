#include "analyzer/live/live.h"

#include "analyzer/live/decay.h"
#include "analyzer/profile/twins.h"
#include "common/file.h"
#include "common/parallel.h"
#include "common/text.h"
#include "format/layout.h"

/* Past this we no longer wait for a CPU whose drain thread is stalled. */
#define MAX_HELD_BYTES (256 * MIB)
/* A task is sampled for a moment after its exit. */
#define RETIREMENT_NS (NS_PER_SECOND / 2)

static struct live_cpu *cpu_for(struct live *live, int32_t cpu)
{
    uint32_t number = map64_number(&live->cpu_numbers, (uint32_t)cpu);
    if (number == live->cpus.count)
        vec_push(&live->cpus, (struct live_cpu){.cpu = cpu});
    return &live->cpus.items[number];
}

static void put_file(struct live *live, const char *name, struct buf *bytes)
{
    struct blob *piece = store_piece(live->session.recording.store, name, strlen(name));
    blob_deinit(piece);
    *piece = blob_of_buf(bytes);
}

static void take_file(void *context, const char *name, struct buf *bytes)
{
    static const char folder[] = "ring_buffers/cpu";
    struct live *live = context;
    if (!text_starts_with(name, folder)) {
        if (!live->is_open)
            put_file(live, name, bytes);
        return;
    }
    struct live_cpu *cpu = cpu_for(live, (int32_t)strtol(name + strlen(folder), NULL, 10));
    const char *file = path_base(name);
    struct cursor cursor = cursor_over(bytes->data, bytes->size, false);
    if (!strcmp(file, FILE_RAW) || !strcmp(file, FILE_SIDEBAND))
        buf_add(!strcmp(file, FILE_RAW) ? &cpu->samples : &cpu->sideband, bytes->data, bytes->size);
    if (!strcmp(file, FILE_RAW_INDEX) && bytes->size >= sizeof(struct drain_mark))
        cpu->whole_until_ns = load_u64(bytes->data + bytes->size - sizeof(struct drain_mark) +
                                           offsetof(struct drain_mark, time_ns),
                                       false);
    while (!strcmp(file, FILE_IDS) && cursor.left >= sizeof(struct id_entry)) {
        uint64_t id = cursor_u64(&cursor);
        map64_set(&live->ids, id, (uint32_t)cursor_u64(&cursor));
    }
}

static void drop_streams(struct recording *recording)
{
    VEC_EACH (stream, &recording->streams)
        stream_deinit(stream);
    recording->streams.count = 0;
}

/* The recorder copies the kernel's files at leisure, and nothing marks their ends. */
static struct error *open_recording(struct live *live)
{
    struct session *session = &live->session;
    struct buf modules = {0}, kallsyms = {0}, vdso = {0};
    error_free(file_read("/proc/modules", MAX_TABLE_BYTES, &modules));
    error_free(file_read("/proc/kallsyms", MAX_TABLE_BYTES, &kallsyms));
    size_t vdso_bytes;
    const void *image = own_vdso(&vdso_bytes);
    buf_add(&vdso, image, image ? vdso_bytes : 0);
    put_file(live, FILE_MODULES, &modules);
    put_file(live, FILE_KALLSYMS, &kallsyms);
    put_file(live, FILE_VDSO, &vdso);
    TRY(native_open(&session->recording));
    /* Its first stream, the snapshot, waits for the sideband of its time. The others are empty. */
    live->snapshot = session->recording.streams.items[0];
    session->recording.streams.items[0] = (struct stream){0};
    drop_streams(&session->recording);
    live->is_open = true;
    return session_load_model(session);
}

/* Makes a stream of the records up to a time, and counts the samples that they say were lost. */
static void cut_stream(struct live *live, int32_t cpu, enum stream_kind kind, struct buf *held,
                       uint64_t until_ns)
{
    struct recording *recording = &live->session.recording;
    struct stream stream = {
        .kind = kind, .cpu = cpu, .is_verified = true, .whole_until_ns = UINT64_MAX};
    struct cursor rest = cursor_over(held->data, held->size, false);
    size_t size = 0, chunk_start = 0;
    for (struct record record; cursor_record(&rest, &record); size += record.size) {
        struct side_record side = {0};
        bool is_malformed;
        uint8_t at_time = recording->layouts[0].at_time; /* it is the same for all our events */
        if (record.type == PERF_RECORD_SAMPLE && record.size >= at_time + sizeof(uint64_t))
            side.origin.time_ns = load_u64(record.bytes + at_time, false);
        else
            recording_decode_side(recording, &stream, record, &side, &is_malformed);
        if (side.origin.time_ns > until_ns)
            break;
        live->samples += record.type == PERF_RECORD_SAMPLE;
        live->lost += kind == STREAM_SAMPLES && side.type == PERF_RECORD_LOST ? side.lost : 0;
        if (size - chunk_start >= CHUNK_BYTES) {
            vec_push(&stream.chunks, (struct span){chunk_start, size});
            chunk_start = size;
        }
    }
    if (!size)
        return;
    vec_push(&stream.chunks, (struct span){chunk_start, size});
    struct buf later = {0};
    buf_add(&later, held->data + size, held->size - size);
    held->size = size;
    stream.blob = blob_of_buf(held);
    stream.label = must_asprintf("cpu%d", cpu);
    *held = later;
    vec_push(&recording->streams, stream);
}

/* A sample can be named once the sideband of every CPU has come that far. */
static uint64_t horizon_ns(const struct live *live)
{
    uint64_t until_ns = UINT64_MAX, held_bytes = 0;
    VEC_EACH (cpu, &live->cpus) {
        until_ns = min_u64(until_ns, cpu->whole_until_ns);
        held_bytes += cpu->samples.size + cpu->sideband.size;
    }
    return live->has_ended || held_bytes > MAX_HELD_BYTES ? clock_now_ns(CLOCK_MONOTONIC)
                                                          : until_ns;
}

static void keep_warnings(struct live *live, const struct warnings *warnings)
{
    VEC_EACH (warning, warnings) {
        bool is_news =
            strcmp(warning->code, "no-samples") != 0 && strcmp(warning->code, "samples-lost") != 0;
        VEC_EACH (known, &live->warnings)
            is_news &= strcmp(known->code, warning->code) != 0;
        if (is_news)
            warn(&live->warnings, warning->code, "%s", warning->message);
    }
}

static struct error *count_samples(struct live *live, double keep)
{
    AUTO(profile_deinit) struct profile earlier = live->profile;
    function_stacks_deinit(&live->stacks);
    TRY(profile_build_keyed(&live->profile, &live->session, live->details, &live->keying));
    profile_merge_twins(&live->profile, &live->session.filter);
    profile_inherit(&live->profile, &earlier, keep, &live->random);
    function_stacks_build(&live->stacks, &live->profile);
    return NULL;
}

struct error *live_advance(struct live *live, double keep, bool is_paused)
{
    struct session *session = &live->session;
    struct recording *recording = &session->recording;
    if (!recording->store) {
        session->options = &live->options;
        *recording = (struct recording){
            .name = "the live profile", .environment = live->environment, .is_live = true};
        recording->store = store_create(-1, &recording->spool);
    }
    struct feed_state state = feed_take(&live->feed, take_file, live);
    live->has_ended = state.has_ended;
    recording->written_wall_ns = clock_now_ns(CLOCK_REALTIME);
    if (!state.started_ns)
        return NULL;
    if (!live->is_open)
        TRY(open_recording(live));
    for (size_t slot = 0; recording->events.count > 1 && live->ids.slots && slot <= live->ids.mask;
         slot++)
        if (live->ids.slots[slot].value_plus_one)
            map64_set(&recording->event_by_id, live->ids.slots[slot].key,
                      live->ids.slots[slot].value_plus_one - 1);
    map64_deinit(&live->ids);

    uint64_t until_ns = horizon_ns(live);
    if (until_ns < state.started_ns)
        return NULL;
    if (!live->is_ready)
        vec_push(&recording->streams, live->snapshot);
    live->snapshot = (struct stream){0};
    live->is_ready = true;
    VEC_EACH (cpu, &live->cpus) {
        cut_stream(live, cpu->cpu, STREAM_SIDEBAND, &cpu->sideband, until_ns);
        cut_stream(live, cpu->cpu, STREAM_SAMPLES, &cpu->samples, until_ns);
    }
    TRY(session_extend_model(session));
    if (!is_paused)
        TRY(count_samples(live, keep));
    keep_warnings(live, is_paused ? &recording->warnings : &live->profile.warnings);
    machine_retire(&session->machine, until_ns - min_u64(until_ns, RETIREMENT_NS));
    forget_unmapped(&live->listings, &session->machine, until_ns, NULL);
    forget_unused_names(&session->machine);
    drop_streams(recording);
    return NULL;
}

void live_deinit(struct live *live)
{
    error_free(feed_stop(&live->feed));
    VEC_EACH (cpu, &live->cpus) {
        buf_deinit(&cpu->samples);
        buf_deinit(&cpu->sideband);
    }
    vec_deinit(&live->cpus);
    map64_deinit(&live->cpu_numbers);
    map64_deinit(&live->ids);
    map_listings_deinit(&live->listings);
    stream_deinit(&live->snapshot);
    function_stacks_deinit(&live->stacks);
    profile_deinit(&live->profile);
    warnings_deinit(&live->warnings);
    session_deinit(&live->session);
    read_options_deinit(&live->options);
}
