#include "recorder/rotation.h"

#include "common/file.h"
#include "common/text.h"
#include "format/layout.h"
#include "recorder/host.h"
#include "recorder/keeper/inventory.h"
#include "recorder/recorder.h"
#include "recorder/sharing.h"
#include "recorder/snapshot.h"
#include "recorder/waits.h"

#include <time.h>

struct cpu_files {
    struct sink_file raw, index, sideband, ids;
};

/* The next segment until the exchange, and the previous one after it. */
struct other_segment {
    struct sink *sink;
    struct identifier identifier;
    VEC(struct cpu_files) cpus;
    struct summary summary;
    u64_vec carried_from; /* places in the earlier one's sideband */
    struct segment_place place;
};

static void close_files(struct other_segment *other)
{
    VEC_EACH (files, &other->cpus) {
        sink_close(&files->raw);
        sink_close(&files->index);
        sink_close(&files->sideband);
        sink_close(&files->ids);
    }
    identifier_deinit(&other->identifier);
    other->identifier = (struct identifier){0};
}

static void other_segment_deinit(struct other_segment *other)
{
    close_files(other);
    vec_deinit(&other->cpus);
    summary_deinit(&other->summary);
    vec_deinit(&other->carried_from);
    vec_deinit(&other->place.carried);
    if (other->sink)
        other->sink->operations->destroy(other->sink);
}

/* Each one's name and address, without the counts of users, which change all the time. */
static bool modules_have_changed(struct rotation *rotation)
{
    AUTO(buf_deinit) struct buf text = {0}, before = rotation->modules;
    struct buf *now = &rotation->modules;
    *now = (struct buf){0};
    error_free(file_read("/proc/modules", MAX_TABLE_BYTES, &text));
    for (char *rest = buf_string(&text), *line; (line = text_next_line(&rest));) {
        const char *address = strstr(line, " 0x");
        buf_printf(now, "%.*s%s\n", (int)strcspn(line, " "), line, address ? address : "");
    }
    return strcmp(buf_string(&before), buf_string(now)) != 0;
}

struct error *rotation_prepare(struct recorder *recorder)
{
    struct rotation *rotation = &recorder->rotation;
    const struct record_options *options = recorder->options;
    TRY(folder_sink_create(options->output, record_options_name_output(options),
                           options->environment, &rotation->folder));
    TRY(retention_init(&rotation->retention, options, rotation->folder));
    rotation->current.number = rotation->current.run = rotation->retention.counts.last_number + 1;
    rotation->run_wall_ns = clock_now_ns(CLOCK_REALTIME);
    modules_have_changed(rotation);
    return segment_sink_create(rotation->folder, &recorder->sink);
}

static struct error *write_metadata(struct recorder *recorder, struct segment_place place)
{
    const struct rotation *rotation = &recorder->rotation;
    place.number = rotation->current.number;
    place.run = rotation->current.run;
    place.run_wall_ns = rotation->run_wall_ns;
    return host_write_description(&recorder->capture, &recorder->clock, &place,
                                  &rotation->history.family);
}

struct error *rotation_write_first_metadata(struct recorder *recorder)
{
    const struct target *target = &recorder->options->target;
    struct idset *family = &recorder->rotation.history.family;
    VEC_EACH (pid, &target->processes)
        idset_add(family, *pid);
    if (target->kind == TARGET_COMMAND)
        idset_add(family, recorder->workload_pid);
    return write_metadata(recorder, (struct segment_place){0});
}

static struct error *publish(struct recorder *recorder, uint64_t start_wall_ns)
{
    struct rotation *rotation = &recorder->rotation;
    rotation->current.start_wall_ns = start_wall_ns;
    segment_set_name(&rotation->current);
    TRY(retention_open(&rotation->retention, &rotation->current));
    return segment_sink_publish(recorder->sink, rotation->current.name);
}

struct error *rotation_commit(struct recorder *recorder)
{
    struct sink *folder = recorder->rotation.folder;
    uint64_t start_ns = recorder->summary.start_ns;
    uint64_t age_ns = start_ns ? record_clock_now(&recorder->clock) - start_ns : 0;
    uint64_t start_wall_ns = clock_now_ns(CLOCK_REALTIME) - age_ns;
    TRY(folder->operations->commit(folder));
    return publish(recorder, start_wall_ns);
}

static uint64_t record_bytes(const struct recorder *recorder, bool with_sideband)
{
    uint64_t size_bytes = 0;
    VEC_EACH (cpu, &recorder->capture.cpus)
        size_bytes +=
            cpu->raw_file.size_bytes +
            (with_sideband ? cpu->sideband_file.size_bytes + cpu->index_file.size_bytes : 0);
    return size_bytes;
}

struct error *rotation_make_room(struct recorder *recorder)
{
    return retention_enforce(&recorder->rotation.retention, record_bytes(recorder, true));
}

/* Only whole segments can be deleted, so none may take much of --keep. */
bool rotation_is_full(const struct recorder *recorder)
{
    const struct rotation_options *limits = &recorder->options->rotation;
    return (limits->size_bytes && record_bytes(recorder, false) >= limits->size_bytes) ||
           (limits->keep_bytes && record_bytes(recorder, true) >= limits->keep_bytes / KEEP_SHARES);
}

/* Within one boot, the last run has mostly read the same symbols. */
static void share_earlier_kallsyms(const struct recorder *recorder)
{
    const struct rotation *rotation = &recorder->rotation;
    const struct held_segment *earlier =
        retention_find(&rotation->retention, rotation->current.run - 1);
    if (!earlier || rotation->current.number != rotation->current.run)
        return;
    AUTO_FREE char *path = must_asprintf("%s/" FILE_KALLSYMS COMPRESSED_SUFFIX, earlier->id.name);
    share_if_equal(rotation->folder->dir_fd, path, recorder->sink->dir_fd,
                   FILE_KALLSYMS COMPRESSED_SUFFIX);
}

static struct error *share_kernel_files(struct recorder *recorder, struct sink *to)
{
    background_await_kernel_files(&recorder->background);
    share_earlier_kallsyms(recorder);
    if (!modules_have_changed(&recorder->rotation))
        return share_tree(recorder->sink, "kernel", to);
    TRY(share_tree(recorder->sink, DIR_TRACING, to));
    return host_write_kernel_files(to, recorder->options, recorder->background.with_kernel);
}

static struct error *take_snapshot(struct recorder *recorder, struct other_segment *next)
{
    struct history *history = &recorder->rotation.history;
    bool is_of_all = recorder->options->target.kind == TARGET_CPUS;
    AUTO(idset_deinit) struct idset listed = {0};
    if (!is_of_all) { /* so that the files tell which of those listed are the target's */
        idset_add_directory(&listed, "/proc", "");
        TRY(drain_stop(&recorder->drain));
        TRY(drain_resume(&recorder->drain, &recorder->clock));
    }
    VEC_EACH (cpu, &recorder->capture.cpus)
        vec_push(&next->carried_from, cpu->sideband_file.size_bytes);
    history_read(history, &recorder->capture, &next->carried_from);
    AUTO(buf_deinit) struct buf symbols = {0}, copy = {0};
    history_describe_symbols(history, &symbols);
    TRY(identifier_init(&next->identifier, next->sink, &recorder->clock));
    /* Or else one loss would leave the maps of long-lived processes in doubt for good. */
    struct unwinding *unwinding = recorder->capture.unwinding;
    bool renews = unwinding && recorder->options->unwinder->await_snapshot(unwinding);
    struct error *error =
        snapshot_write_again(recorder->options, &history->family, &listed, &symbols,
                             &next->identifier, &next->summary.tasks_bytes, renews ? &copy : NULL);
    if (renews)
        recorder->options->unwinder->begin(unwinding, &copy);
    history_keep_only(history, &listed);
    return error;
}

/* Brings the copy of the sideband up to date. */
static struct error *carry_sideband(const struct capture *capture, struct other_segment *next)
{
    for (size_t i = 0; i < capture->cpus.count; i++) {
        const struct sink_file *from = &capture->cpus.items[i].sideband_file;
        struct sink_file *to = &next->cpus.items[i].sideband;
        if (to->sink)
            TRY(share_range(capture->sink, from->name, next->carried_from.items[i] + to->size_bytes,
                            from->size_bytes, to));
    }
    return NULL;
}

static struct error *create_files(const struct capture *capture, struct other_segment *next)
{
    vec_extend(&next->cpus, capture->cpus.count);
    VEC_EACH (cpu, &capture->cpus) {
        struct cpu_files *files = &next->cpus.items[cpu - capture->cpus.items];
        if (!cpu->has_files)
            continue;
        TRY(sink_open(next->sink, &files->sideband, "%s", cpu->sideband_file.name));
        TRY(sink_open(next->sink, &files->index, "%s", cpu->index_file.name));
        if (!cpu->is_sampled)
            continue;
        TRY(sink_open_samples(next->sink, &files->raw, cpu->cpu,
                              capture->options->compression_level));
        TRY(sink_open(next->sink, &files->ids, "%s", cpu->ids_file.name));
        TRY(share_range(capture->sink, cpu->ids_file.name, 0, UINT64_MAX, &files->ids));
    }
    return carry_sideband(capture, next);
}

#define SWAP(a, b)                 \
    do {                           \
        __typeof__(a) held_ = (a); \
        (a) = (b);                 \
        (b) = held_;               \
    } while (0)

/* Nothing else is using the files. If it fails, the recorder is still in its segment. */
static struct error *exchange(struct recorder *recorder, struct other_segment *other)
{
    struct capture *capture = &recorder->capture;
    background_catch_up(&recorder->background);
    TRY(carry_sideband(capture, other));
    recorder->summary.end_ns = record_clock_now(&recorder->clock);
    capture_summarize(capture, &recorder->summary);
    VEC_EACH (cpu, &capture->cpus) {
        struct cpu_files *files = &other->cpus.items[cpu - capture->cpus.items];
        if (cpu->has_files)
            vec_push(&other->place.carried,
                     (struct carried_sideband){cpu->cpu, files->sideband.size_bytes});
        SWAP(cpu->raw_file, files->raw);
        SWAP(cpu->index_file, files->index);
        SWAP(cpu->sideband_file, files->sideband);
        SWAP(cpu->ids_file, files->ids);
    }
    sink_close(&recorder->hotplug.file);
    SWAP(recorder->identifier, other->identifier);
    SWAP(recorder->summary, other->summary);
    SWAP(recorder->sink, other->sink);
    capture->sink = recorder->sink;
    recorder->rotation.current.number++;
    return NULL;
}

static uint64_t take_gain(uint64_t total, uint64_t *counted)
{
    uint64_t gain = total - min_u64(total, *counted);
    *counted += gain;
    return gain;
}

static void take_own_counts(struct summary *summary, struct summary *counted)
{
    VEC_EACH (cpu, &summary->cpus) {
        vec_extend(&counted->cpus, (size_t)cpu->cpu + 1);
        struct cpu_summary *before = &counted->cpus.items[cpu->cpu];
        /* One counter has both, and is taken for loss once the ring has been near full. */
        uint64_t total = cpu->lost + cpu->skipped, earlier = before->lost + before->skipped;
        uint64_t gain = total - min_u64(total, earlier);
        cpu->skipped = cpu->lost ? 0 : gain;
        cpu->lost = cpu->lost ? gain : 0;
        before->skipped += cpu->skipped;
        before->lost += cpu->lost;
        cpu->lost_sideband = take_gain(cpu->lost_sideband, &before->lost_sideband);
        cpu->lost_switches = take_gain(cpu->lost_switches, &before->lost_switches);
    }
    counted->lost_is_exact = summary->lost_is_exact;
    summary->recorder_cpu_ns = take_gain(summary->recorder_cpu_ns, &counted->recorder_cpu_ns);
    summary->drain_cpu_ns = take_gain(summary->drain_cpu_ns, &counted->drain_cpu_ns);
}

static struct error *close_segment(struct rotation *rotation, uint64_t number, struct sink *sink,
                                   struct summary *summary)
{
    take_own_counts(summary, &rotation->counted);
    if (!summary->start_ns || summary->start_ns > summary->end_ns)
        summary->start_ns = summary->end_ns;
    struct error *error = inventory_write_summary(sink, summary);
    retention_close(&rotation->retention, number);
    return error;
}

static struct error *close_previous(struct recorder *recorder, struct other_segment *previous)
{
    struct summary *summary = &previous->summary;
    close_files(previous);
    summary->end_ns = recorder->paused_ns ? recorder->paused_ns : summary->end_ns;
    summary->exit_status = -1;
    summary->command_pid = recorder->options->command ? recorder->workload_pid : 0;
    summary->drain_cpu_ns = recorder->drain.cpu_ns;
    summary->recorder_cpu_ns = clock_now_ns(CLOCK_PROCESS_CPUTIME_ID);
    return close_segment(&recorder->rotation, recorder->rotation.current.number - 1, previous->sink,
                         summary);
}

static struct error *open_current(struct recorder *recorder, struct other_segment *previous,
                                  uint64_t start_wall_ns)
{
    TRY(write_metadata(recorder, previous->place));
    TRY(publish(recorder, start_wall_ns));
    if (recorder->capture.has_samples_enabled)
        TRY(waits_write_again(&recorder->capture, &recorder->clock, recorder->workload_pid));
    previous->summary.keeper_was_stopped =
        !keeper_move_on(&recorder->keeper, recorder->rotation.current.name);
    return NULL;
}

struct error *rotation_switch(struct recorder *recorder)
{
    AUTO(other_segment_deinit) struct other_segment other = {0};
    TRY(segment_sink_create(recorder->rotation.folder, &other.sink));
    TRY(share_kernel_files(recorder, other.sink));
    TRY(take_snapshot(recorder, &other));
    TRY(create_files(&recorder->capture, &other));
    writeback_stop(&recorder->writeback);
    recorder->writeback = (struct writeback){0};

    background_hold(&recorder->background);
    uint64_t start_wall_ns = clock_now_ns(CLOCK_REALTIME);
    other.summary.start_ns = recorder->summary.start_ns ? record_clock_now(&recorder->clock) : 0;
    struct error *error = drain_stop(&recorder->drain);
    error = error ? error : exchange(recorder, &other);
    bool has_switched = !error;
    error = error ? error : drain_resume(&recorder->drain, &recorder->clock);
    background_release(&recorder->background);
    if (!has_switched)
        return error;
    error = error ? error : open_current(recorder, &other, start_wall_ns);
    if (error) /* the new one may never appear, and then readers learn of the failure only here */
        other.summary.error = must_strdup(error->message);
    error = error_first(error, close_previous(recorder, &other));
    return error ? error : rotation_make_room(recorder);
}

struct error *rotation_finish(struct recorder *recorder)
{
    struct rotation *rotation = &recorder->rotation;
    share_earlier_kallsyms(recorder);
    struct error *error =
        close_segment(rotation, rotation->current.number, recorder->sink, &recorder->summary);
    return error_first(error, rotation_make_room(recorder));
}

void rotation_deinit(struct rotation *rotation)
{
    retention_deinit(&rotation->retention);
    history_deinit(&rotation->history);
    buf_deinit(&rotation->modules);
    summary_deinit(&rotation->counted);
    if (rotation->folder)
        rotation->folder->operations->destroy(rotation->folder);
}
