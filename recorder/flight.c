#include "recorder/flight.h"

#include "common/file.h"
#include "common/units.h"
#include "format/layout.h"
#include "format/record.h"
#include "recorder/keeper/inventory.h"
#include "recorder/sharing.h"
#include "recorder/snapshot.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#define MIN_GENERATION_BYTES (8 * MIB)

enum { SAMPLE_TIME_OFFSET = 32, TRAILER_TIME_OFFSET = 16, LOST_COUNT_OFFSET = 16 };

static const struct generation *oldest(const struct flight *flight)
{
    return flight->has_previous ? &flight->previous : &flight->current;
}

static struct error *rename_in(const struct sink *sink, const char *from, const char *to)
{
    return !file_rename_below(sink->dir_fd, from, to)
               ? error_errno("cannot rename %s/%s", sink->name, from)
               : NULL;
}

static struct error *retire_sideband(struct flight *flight, struct capture *capture)
{
    AUTO(summary_deinit) struct summary summary = {0};
    capture_summarize(capture, &summary);
    vec_deinit(&flight->previous.lost);
    flight->previous = flight->current;
    flight->current = (struct generation){0};
    flight->has_previous = true;
    VEC_EACH (cpu, &capture->cpus) {
        const struct cpu_summary *own = summary_of_cpu(&summary, cpu->cpu);
        vec_push(&flight->current.lost, own ? own->lost_sideband : 0);
        if (!cpu->has_files)
            continue;
        AUTO_FREE char *name = must_strdup(cpu->sideband_file.name),
                       *old_name = must_asprintf("%s" OLD_SUFFIX, name);
        sink_close(&cpu->sideband_file);
        TRY(rename_in(capture->sink, name, old_name));
        TRY(sink_open(capture->sink, &cpu->sideband_file, "%s", name));
    }
    return rename_in(capture->sink, FILE_TASKS, FILE_TASKS OLD_SUFFIX);
}

static struct error *rotate(struct flight *flight, const struct drain *before)
{
    struct capture *capture = before->capture;
    TRY(retire_sideband(flight, capture));
    TRY(drain_start(flight->drain, capture, before->clock, before->sideband_interval_ns));
    TRY(snapshot_write(capture->options, EVERY_PROCESS, flight->background->identifier,
                       &flight->tasks_bytes, NULL));
    flight->current.since_ns = record_clock_now(before->clock);
    return NULL;
}

struct error *flight_rotate_if_due(struct flight *flight)
{
    const struct drain before = {.capture = flight->drain->capture,
                                 .clock = flight->drain->clock,
                                 .sideband_interval_ns = flight->drain->sideband_interval_ns};
    uint64_t size_bytes = 0;
    VEC_EACH (cpu, &before.capture->cpus)
        size_bytes += cpu->sideband_file.size_bytes;
    if (!before.capture->options->overwrite ||
        size_bytes < max_u64(MIN_GENERATION_BYTES, 4 * flight->tasks_bytes))
        return NULL;
    TRY(drain_stop(flight->drain));
    background_hold(flight->background);
    struct error *error = rotate(flight, &before);
    background_release(flight->background);
    return error;
}

/* One ring's records on their way out. */
struct dump {
    struct buf ring, piece;
    u32_vec starts;
    struct ring_scratch scratch;
    uint64_t since_ns,
        first_ns; /* what is older has no sideband any more; the oldest that was written */
};

static void dump_deinit(struct dump *dump)
{
    buf_deinit(&dump->ring);
    buf_deinit(&dump->piece);
    vec_deinit(&dump->starts);
    ring_scratch_deinit(&dump->scratch);
}

static struct dump dump_for(const struct flight *flight, const struct capture *capture)
{
    return (struct dump){.scratch = {.compressor.level = capture->options->compression_level,
                                     .frame_bytes = frame_bytes_for(capture->plan->sampled_count)},
                         .since_ns = oldest(flight)->since_ns,
                         .first_ns = UINT64_MAX};
}

static uint64_t time_of(struct record record)
{
    size_t at = record.type == PERF_RECORD_SAMPLE ? SAMPLE_TIME_OFFSET
                                                  : (size_t)record.size - TRAILER_TIME_OFFSET;
    return at < record.size ? load_u64(record.bytes + at, false) : 0;
}

/* Oldest first. What the kernel's counters say of loss is mostly about samples that are long gone.
 */
static struct error *dump_ring(struct dump *dump, const struct ring *ring, struct sink_file *raw,
                               struct sink_file *index, struct cpu_summary *summary)
{
    dump->ring.size = dump->starts.count = 0;
    summary->lost = summary->lost_switches = 0;
    ring_copy_backward(ring, &dump->ring);
    struct cursor rest = cursor_over(dump->ring.data, dump->ring.size, false);
    for (struct record record; cursor_record(&rest, &record) && time_of(record) >= dump->since_ns;)
        vec_push(&dump->starts, (uint32_t)(record.bytes - (const uint8_t *)dump->ring.data));
    while (dump->starts.count) {
        for (dump->piece.size = 0;
             dump->starts.count && dump->piece.size < dump->scratch.frame_bytes;) {
            struct record record = record_at(
                (const uint8_t *)dump->ring.data + dump->starts.items[--dump->starts.count], false);
            buf_add(&dump->piece, record.bytes, record.size);
            dump->first_ns = min_u64(dump->first_ns, time_of(record));
            summary->lost += record.type == PERF_RECORD_LOST
                                 ? load_u64(record.bytes + LOST_COUNT_OFFSET, false)
                                 : 0;
        }
        TRY(write_records(
            raw, (struct ring_span){{{dump->piece.data, dump->piece.size}}, dump->piece.size},
            &dump->scratch));
        TRY(sink_append(index, &(struct drain_mark){.raw_bytes = raw->content_bytes},
                        sizeof(struct drain_mark)));
    }
    summary->raw_bytes = raw->content_bytes;
    return NULL;
}

/* Makes `to` hold both generations of a CPU's sideband, of which the current has `summary`'s size.
 */
static struct error *join_sideband(const struct flight *flight, const struct capture *capture,
                                   const struct capture_cpu *cpu, struct sink_file *to,
                                   struct cpu_summary *summary)
{
    const u64_vec *lost = &oldest(flight)->lost;
    AUTO_FREE char *old_name = must_asprintf("%s" OLD_SUFFIX, cpu->sideband_file.name);
    TRY(share_range(capture->sink, old_name, 0, UINT64_MAX, to));
    TRY(share_range(capture->sink, cpu->sideband_file.name, 0, summary->sideband_bytes, to));
    summary->sideband_bytes = to->content_bytes;
    summary->lost_sideband -= lost->count ? lost->items[cpu - capture->cpus.items] : 0;
    return NULL;
}

static struct error *save_samples(const struct flight *flight, const struct capture *capture,
                                  struct sink *to, struct summary *samples)
{
    AUTO(dump_deinit) struct dump dump = dump_for(flight, capture);
    VEC_EACH (cpu, &capture->cpus) {
        vec_push(&samples->cpus, (struct cpu_summary){.cpu = cpu->cpu});
        if (!cpu->has_files || !cpu->is_sampled)
            continue;
        AUTO(sink_close) struct sink_file raw = {0}, index = {0};
        TRY(sink_open_samples(to, &raw, cpu->cpu, capture->options->compression_level));
        TRY(sink_open(to, &index, CPU_FILE, cpu->cpu, FILE_RAW_INDEX));
        TRY(dump_ring(&dump, &cpu->samples, &raw, &index, vec_last(&samples->cpus)));
        TRY(share_tree(capture->sink, cpu->ids_file.name, to));
    }
    samples->start_ns = dump.first_ns;
    return NULL;
}

static struct error *save_rest(const struct flight *flight, const struct capture *capture,
                               struct sink *to, const struct summary *samples,
                               struct summary *summary)
{
    static const char *const paths[] = {FILE_FEATURES, FILE_EVLIST, FILE_CMDLINE, FILE_HOTPLUG,
                                        "kernel",      "objects",   "jit"};
    for (size_t i = 0; i < ARRAY_SIZE(paths); i++)
        TRY(share_tree(capture->sink, paths[i], to));
    AUTO(sink_close) struct sink_file tasks = {0};
    TRY(sink_open(to, &tasks, FILE_TASKS));
    TRY(share_range(capture->sink, flight->has_previous ? FILE_TASKS OLD_SUFFIX : FILE_TASKS, 0,
                    UINT64_MAX, &tasks));
    summary->tasks_bytes = tasks.content_bytes;
    struct cpu_summary *own = summary->cpus.items;
    VEC_EACH (cpu, &capture->cpus) {
        if (!cpu->has_files)
            continue;
        const struct cpu_summary *dumped = summary_of_cpu(samples, cpu->cpu);
        *own = (struct cpu_summary){
            own->cpu, dumped->raw_bytes, own->sideband_bytes, dumped->lost, own->lost_sideband, 0,
            0};
        AUTO(sink_close) struct sink_file sideband = {0};
        TRY(sink_open(to, &sideband, CPU_FILE, cpu->cpu, FILE_SIDEBAND));
        TRY(join_sideband(flight, capture, cpu, &sideband, own++));
    }
    TRY(inventory_write_summary(to, summary));
    return to->operations->commit(to);
}

/* For --switch-max-files. */
static void drop_oldest_saved(const struct flight *flight, const struct capture *capture)
{
    uint64_t most = capture->options->rotation.most_segments;
    if (!most || flight->saved_count <= most)
        return;
    AUTO_FREE char *path =
        must_asprintf("%s.%u", capture->sink->name, flight->saved_count - (uint32_t)most);
    directory_remove_recording(path, capture->options->environment);
}

struct error *flight_save(struct flight *flight, uint64_t start_ns)
{
    struct capture *capture = flight->drain->capture;
    const struct record_clock *clock = flight->drain->clock;
    AUTO_FREE char *path = must_asprintf("%s.%u", capture->sink->name, ++flight->saved_count);
    AUTO(summary_deinit) struct summary samples = {0}, summary = {.exit_status = -1};
    struct sink *to = NULL;
    struct error *own_error = directory_sink_create(path, capture->options->environment, &to);
    own_error = own_error ? own_error : save_samples(flight, capture, to, &samples);
    summary.end_ns = record_clock_now(clock);
    summary.start_ns = min_u64(max_u64(samples.start_ns, start_ns), summary.end_ns);

    /* The sideband is cut after the samples, so that it explains them all. */
    struct error *error = drain_stop(flight->drain);
    capture_summarize(capture, &summary);
    error = error ? error : drain_resume(flight->drain, clock);
    summary.keeper_was_stopped = !own_error && !error && !keeper_copy_logs(flight->keeper);
    background_hold(flight->background);
    if (!own_error && !error)
        own_error = save_rest(flight, capture, to, &samples, &summary);
    background_release(flight->background);
    if (to && !own_error && !error)
        to->operations->tidy(to);
    if (to && !own_error && !error)
        drop_oldest_saved(flight, capture);
    if (to)
        to->operations->destroy(to);
    if (own_error)
        environment_log(capture->options->environment, NULL,
                        "%s is not saved, and the capture goes on: %s", path, own_error->message);
    else if (!error && !capture->options->quiet)
        environment_log(capture->options->environment, NULL, "saved %s", path);
    error_free(own_error);
    return error;
}

static struct error *finish_sideband(const struct flight *flight, const struct capture *capture,
                                     const struct capture_cpu *cpu, struct cpu_summary *summary)
{
    AUTO(sink_close) struct sink_file joined = {0};
    AUTO_FREE char *old_name = must_asprintf("%s" OLD_SUFFIX, cpu->sideband_file.name);
    TRY(sink_open(capture->sink, &joined, "%s.part", cpu->sideband_file.name));
    TRY(join_sideband(flight, capture, cpu, &joined, summary));
    file_remove_below(capture->sink->dir_fd, old_name);
    return rename_in(capture->sink, joined.name, cpu->sideband_file.name);
}

struct error *flight_finish(struct flight *flight, struct capture *capture, struct summary *summary)
{
    AUTO(dump_deinit) struct dump dump = dump_for(flight, capture);
    struct cpu_summary *own = summary->cpus.items;
    VEC_EACH (cpu, &capture->cpus) {
        if (cpu->has_files && cpu->is_sampled)
            TRY(dump_ring(&dump, &cpu->samples, &cpu->raw_file, &cpu->index_file, own));
        if (cpu->has_files && flight->has_previous)
            TRY(finish_sideband(flight, capture, cpu, own));
        own += cpu->has_files;
    }
    summary->start_ns = min_u64(max_u64(dump.first_ns, summary->start_ns), summary->end_ns);
    if (!flight->has_previous)
        return NULL;
    TRY(rename_in(capture->sink, FILE_TASKS OLD_SUFFIX, FILE_TASKS));
    struct stat status;
    summary->tasks_bytes =
        fstatat(capture->sink->dir_fd, FILE_TASKS, &status, 0) == 0 ? (uint64_t)status.st_size : 0;
    return NULL;
}

void flight_deinit(struct flight *flight)
{
    vec_deinit(&flight->current.lost);
    vec_deinit(&flight->previous.lost);
}
