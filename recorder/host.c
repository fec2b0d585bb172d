#include "recorder/host.h"

#include "common/file.h"
#include "common/intern.h"
#include "common/text.h"
#include "common/version.h"
#include "format/compress.h"
#include "format/layout.h"
#include "recorder/events/tracefs.h"
#include "recorder/sources.h"

#include <fcntl.h>

#include <sys/utsname.h>
#include <time.h>
#include <unistd.h>

#define COPY_BYTES (64 * KIB)

static void list_missing(uint32_t concessions, string_vec *missing)
{
    static const struct {
        enum concession concession;
        const char *name;
    } names[] = {{CONCEDED_KERNEL, "kernel-samples"},  {CONCEDED_LOST_COUNTER, "lost-counters"},
                 {CONCEDED_BUILD_ID, "build-id-maps"}, {CONCEDED_KSYMBOL, "ksymbol-records"},
                 {CONCEDED_CYCLES, "cycles"},          {CONCEDED_INHERIT, "inherit"}};
    for (size_t i = 0; i < ARRAY_SIZE(names); i++)
        if (concessions & names[i].concession)
            vec_push(missing, must_strdup(names[i].name));
}

static bool is_in_pid_namespace(void)
{
    const ino_t initial = 0xeffffffc; /* the kernel's PROC_PID_INIT_INO */
    struct stat status;
    return stat("/proc/self/ns/pid", &status) == 0 && status.st_ino != initial;
}

static void describe(const struct capture *capture, const struct record_clock *clock,
                     struct features *features)
{
    static const char *const targets[] = {
        [TARGET_COMMAND] = "command", [TARGET_CPUS] = "cpus", [TARGET_TASKS] = "tasks"};
    const struct record_options *options = capture->options;
    struct utsname host = {0};
    uname(&host);
    *features = (struct features){
        .producer = must_strdup("dotperf " DOTPERF_VERSION),
        .host = must_strdup(host.nodename),
        .arch = must_strdup(host.machine),
        .kernel_release = must_strdup(host.release),
        .kernel_build_id = build_id_of_running_kernel(),
        .is_big_endian = HOST_IS_BIG_ENDIAN,
        .clock = must_strdup(clock_name(options->clock_id)),
        .target = must_strdup(targets[options->target.kind]),
        .has_build_id_maps = capture->sideband.attr.build_id,
        .has_switch_events = options->switch_events,
        .has_off_cpu = options->off_cpu,
        .max_stack_frames =
            (uint64_t)file_number(PERF_MAX_STACK_DEPTH, "/proc/sys/kernel/perf_event_max_stack"),
        .sample_ring_bytes = capture->plan->sample_ring_bytes,
        .sideband_ring_bytes = capture->plan->sideband_ring_bytes,
        .is_flight_recording = options->overwrite,
        .is_in_pid_namespace = options->target.kind == TARGET_CPUS && is_in_pid_namespace(),
        .cgroup = options->target.cgroup ? must_strdup(options->target.cgroup) : NULL,
        .unattached_threads = capture->unattached_threads,
    };
    features->clock_ns = record_clock_now(clock);
    features->wall_ns = clock_now_ns(CLOCK_REALTIME);
    list_missing(capture_concessions(capture), &features->missing);
    VEC_EACH (source, &options->missing_sources)
        vec_push(&features->missing, must_strdup(*source));
    if (sources_reach_beyond_target(options) && !capture->plan->is_per_cpu &&
        (options->target.tids.count || options->no_inherit))
        VEC_EACH (tid, &capture->sampled_threads)
            idset_add(&features->chosen_threads, *tid);
    if (options->compression_level)
        vec_push(&features->requires, must_strdup(REQUIRES_ZSTD));
    if (record_options_unwind(options))
        vec_push(&features->requires, must_strdup(REQUIRES_UNWOUND));
    if (options->call_graph == CALL_GRAPH_LBR)
        vec_push(&features->requires, must_strdup(REQUIRES_BRANCH_STACKS));
    VEC_EACH (event, &options->events)
        if (event->reads_group && !features_require(features, REQUIRES_GROUP_READS))
            vec_push(&features->requires, must_strdup(REQUIRES_GROUP_READS));
    if (capture->plan->is_filtered)
        vec_push(&features->requires, must_strdup(REQUIRES_PROCESS_FILTER));
    VEC_EACH (label, &options->labels)
        vec_push(&features->labels, must_strdup(*label));
    VEC_EACH (cpu, &capture->cpus) {
        bool is_listed = cpu->planned->is_online || cpu->has_files;
        if (is_listed)
            vec_push(&features->topology, cpu->planned->place);
        if (is_listed && cpu->is_sampled)
            idset_add(&features->sampled_cpus, cpu->cpu);
    }
}

/* Fills `chunk` as far as the file goes. /proc gives a page at a time. */
static bool read_chunk(int fd, struct buf *chunk)
{
    chunk->size = 0;
    char *room = buf_room(chunk, COPY_BYTES + 1);
    for (ssize_t got; chunk->size < COPY_BYTES &&
                      (got = read(fd, room + chunk->size, COPY_BYTES - chunk->size)) > 0;)
        chunk->size += (size_t)got;
    return chunk->size > 0;
}

/* Where addresses are hidden they read as zero. A few real ones do too, so look at many. */
static bool shows_addresses(struct buf *chunk)
{
    for (const char *line = buf_string(chunk); (line = strchr(line, '\n'));) {
        uint64_t address;
        line++;
        if (text_take_hex(&line, &address) && address)
            return true;
    }
    return false;
}

/* A source that is absent, or that `is_useful` turns down by its start, is left out. */
static struct error *copy_file(struct sink *sink, const char *source, const char *name,
                               bool (*is_useful)(struct buf *start))
{
    AUTO_CLOSE int fd = open(source, O_RDONLY | O_CLOEXEC);
    AUTO(buf_deinit) struct buf chunk = {0};
    if (fd < 0 || !read_chunk(fd, &chunk) || (is_useful && !is_useful(&chunk)))
        return NULL;
    AUTO(sink_close) struct sink_file file = {0};
    TRY(sink_open(sink, &file, "%s", name));
    do
        TRY(sink_append(&file, chunk.data, chunk.size));
    while (read_chunk(fd, &chunk));
    return NULL;
}

struct error *host_write_tracepoint_formats(const struct event_list *events, struct sink *sink)
{
    AUTO(string_vec_deinit) string_vec files = {0};
    AUTO(intern_deinit) struct intern seen = {0};
    VEC_EACH (event, events)
        if (event->tracepoint && intern_string(&seen, event->tracepoint) == files.count)
            vec_push(&files, must_asprintf("events/%s/format", event->tracepoint));
    if (!files.count)
        return NULL;
    vec_push(&files, must_strdup("events/header_page"));
    vec_push(&files, must_strdup("events/header_event"));
    vec_push(&files, must_strdup("printk_formats"));
    AUTO_FREE char *root = NULL;
    TRY(tracefs_find(&root));
    VEC_EACH (file, &files) {
        AUTO_FREE char *source = must_asprintf("%s/%s", root, *file);
        AUTO_FREE char *name = must_asprintf(DIR_TRACING "/%s", *file);
        TRY(copy_file(sink, source, name, NULL));
    }
    return NULL;
}

struct error *host_write_description(const struct capture *capture,
                                     const struct record_clock *clock,
                                     const struct segment_place *place,
                                     const struct idset *processes)
{
    struct sink *sink = capture->sink;
    AUTO(features_deinit) struct features features = {0};
    AUTO(buf_deinit) struct buf text = {0};
    describe(capture, clock, &features);
    if (capture->plan->is_filtered)
        VEC_EACH (pid, processes)
            idset_add(&features.process_filter, *pid);
    features.segment = *place;
    features_format(&features, &text);
    features.segment = (struct segment_place){0};
    TRY(sink_put(sink, FILE_FEATURES, &text));
    text.size = 0;
    evlist_format(&capture->options->events, &text);
    TRY(sink_put(sink, FILE_EVLIST, &text));
    text.size = 0;
    for (char **argument = capture->options->argv; *argument; argument++)
        buf_add(&text, *argument, strlen(*argument) + 1);
    return sink_put(sink, FILE_CMDLINE, &text);
}

static struct error *write_vdso(struct sink *sink)
{
    struct buf image = {0};
    image.data = (char *)own_vdso(&image.size);
    return image.data ? sink_put(sink, FILE_VDSO, &image) : NULL;
}

/* Whole or not at all, and only if it leaves half of what --max-size has left. */
static struct error *write_small_kallsyms(struct sink *sink, const struct record_options *options)
{
    AUTO_CLOSE int fd = open("/proc/kallsyms", O_RDONLY | O_CLOEXEC);
    AUTO(buf_deinit) struct buf chunk = {0}, packed = {0};
    AUTO(compressor_deinit) struct compressor compressor = {.level = 1};
    while (fd >= 0 && read_chunk(fd, &chunk) && (packed.size || shows_addresses(&chunk)))
        compress_frame(&compressor, chunk.data, chunk.size, &packed);
    if (!sink->allowance || packed.size < sink->allowance->left_bytes / 2)
        return packed.size ? sink_put(sink, FILE_KALLSYMS COMPRESSED_SUFFIX, &packed) : NULL;
    if (!options->quiet)
        environment_log(
            options->environment, NULL,
            "--max-size has no room for kallsyms; to name kernel code, give the report this "
            "boot's with --kallsyms");
    return NULL;
}

struct error *host_write_kernel_files(struct sink *sink, const struct record_options *options,
                                      bool with_kernel)
{
    TRY(write_vdso(sink));
    if (!with_kernel)
        return NULL;
    TRY(copy_file(sink, "/proc/modules", FILE_MODULES, NULL));
    return options->compression_level || sink->allowance || record_options_rotate(options)
               ? write_small_kallsyms(sink, options)
               : copy_file(sink, "/proc/kallsyms", FILE_KALLSYMS, shows_addresses);
}
