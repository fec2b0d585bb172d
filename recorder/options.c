#include "recorder/options.h"

#include "common/file.h"
#include "common/text.h"
#include "common/units.h"
#include "format/layout.h"
#include "recorder/cgroups.h"
#include "recorder/processor.h"
#include "recorder/sources.h"

#include <inttypes.h>
#include <time.h>
#include <unistd.h>

#define MAX_RING_BYTES (4 * GIB)
#define DEFAULT_KEEP_BUDGET_BYTES (256 * MIB)

enum { DEFAULT_STACK_DUMP_BYTES = 8192, MAX_COMPRESSION_LEVEL = 22 };

static const struct {
    const char *name, *short_name;
    int id;
} clocks[] = {
    {"monotonic", "mono", CLOCK_MONOTONIC},
    {"monotonic_raw", "raw", CLOCK_MONOTONIC_RAW},
    {"realtime", "real", CLOCK_REALTIME},
    {"boottime", "boot", CLOCK_BOOTTIME},
    {"tai", "tai", CLOCK_TAI},
    {"perf", "none", CLOCK_PERF},
};

const char *clock_name(int clock_id)
{
    size_t i = 0;
    while (i + 1 < ARRAY_SIZE(clocks) && clocks[i].id != clock_id)
        i++;
    return clocks[i].name;
}

static struct error *parse_clock(void *field, const char *value)
{
    const char *name = value + (strncasecmp(value, "CLOCK_", 6) ? 0 : 6);
    uint64_t number;
    bool is_number = parse_decimal(value, &number);
    for (size_t i = 0; i < ARRAY_SIZE(clocks); i++) {
        if (!strcasecmp(name, clocks[i].name) || !strcasecmp(name, clocks[i].short_name) ||
            (is_number && number == (uint64_t)clocks[i].id)) {
            *(int *)field = clocks[i].id;
            return NULL;
        }
    }
    return error_usage(
        "unknown clock '%s'; use monotonic, monotonic_raw, realtime, boottime, tai or none", value);
}

static struct error *parse_frequency(void *field, const char *value)
{
    uint64_t *frequency = field;
    *frequency = UINT64_MAX; /* lowered to the kernel's limit later */
    if (!strcmp(value, "max") || (parse_decimal(value, frequency) && *frequency))
        return NULL;
    return error_usage("'%s' is not a frequency; give samples per second, or max", value);
}

static struct error *parse_dump_size(const char *text, uint32_t *dump_bytes)
{
    uint64_t size_bytes;
    if ((!parse_number(text, &size_bytes) && !parse_size(text, &size_bytes)) || !size_bytes ||
        size_bytes > 64 * KIB)
        return error_usage("the size of a stack dump must be 8 to %d bytes", MAX_STACK_DUMP_BYTES);
    *dump_bytes = (uint32_t)min_u64((size_bytes + 7) & ~UINT64_C(7), MAX_STACK_DUMP_BYTES);
    return NULL;
}

/* -g after --call-graph does not change its method. */
static struct error *parse_call_graph(void *field, const char *value)
{
    static const char *const methods[] = {[CALL_GRAPH_NONE] = "none",
                                          [CALL_GRAPH_FRAME_POINTER] = "fp",
                                          [CALL_GRAPH_DWARF] = "dwarf",
                                          [CALL_GRAPH_UNWIND] = "unwind",
                                          [CALL_GRAPH_LBR] = "lbr"};
    struct record_options *options = field;
    if (!value) {
        options->call_graph = options->call_graph ? options->call_graph : CALL_GRAPH_FRAME_POINTER;
        return NULL;
    }
    const char *size = strchrnul(value, ',');
    AUTO_FREE char *name = must_strndup(value, (size_t)(size - value));
    enum call_graph method = CALL_GRAPH_NONE;
    while (method < ARRAY_SIZE(methods) && strcmp(name, methods[method]) != 0)
        method++;
    bool takes_dumps = method == CALL_GRAPH_DWARF || method == CALL_GRAPH_UNWIND;
    if (method == ARRAY_SIZE(methods) || (*size && !takes_dumps))
        return error_usage("'%s' is not supported; use fp, unwind[,SIZE], dwarf[,SIZE] or lbr",
                           value);
    if (takes_dumps && !USER_REGISTER_MASK)
        return error_usage("%s works on x86-64 and aarch64 only; use fp", name);
    options->call_graph = method;
    options->stack_dump_bytes = method == CALL_GRAPH_DWARF ? DEFAULT_STACK_DUMP_BYTES : 0;
    return *size ? parse_dump_size(size + 1, &options->stack_dump_bytes) : NULL;
}

static struct error *parse_keep(void *field, const char *value)
{
    static const char *const names[] = {
        [KEEP_AUTO] = "auto", [KEEP_ALL] = "all", [KEEP_NONE] = "none"};
    for (enum keep keep = KEEP_AUTO; keep <= KEEP_NONE; keep++) {
        if (!strcmp(value, names[keep])) {
            *(enum keep *)field = keep;
            return NULL;
        }
    }
    return error_usage("'%s' is not auto, all or none", value);
}

static struct error *parse_bytes(void *field, const char *value)
{
    if ((parse_size(value, field) || parse_decimal(value, field)) && *(uint64_t *)field)
        return NULL;
    return error_usage("'%s' is not a size above 0, such as 500M", value);
}

static struct error *parse_ring_size(void *field, const char *value)
{
    uint64_t page_bytes = (uint64_t)getpagesize(), bytes = 0, pages;
    if (parse_decimal(value, &pages))
        bytes = min_u64(pages, MAX_RING_BYTES) * page_bytes;
    else if (!parse_size(value, &bytes))
        bytes = 0;
    if (!bytes || bytes > MAX_RING_BYTES)
        return error_usage("'%s' is not a ring size; give pages, or bytes such as 4M, up to 4G",
                           value);
    uint64_t *ring_bytes = field;
    for (*ring_bytes = page_bytes; *ring_bytes < bytes;)
        *ring_bytes *= 2;
    return NULL;
}

static struct error *parse_threads(void *field, const char *value)
{
    struct record_options *options = field;
    options->has_thread_level = true;
    return cpu_level_parse(value, &options->thread_level);
}

static struct error *parse_level(void *field, const char *value)
{
    uint64_t level = 1;
    if (value && (!parse_decimal(value, &level) || level > MAX_COMPRESSION_LEVEL))
        return error_usage("'%s' is not a level from 0 (none) to %d", value, MAX_COMPRESSION_LEVEL);
    *(int *)field = (int)level;
    return NULL;
}

#define FIELD(name) offsetof(struct record_options, name)

const struct option_spec time_option_specs[] = {
    {"no-inherit", 'i', OPTION_FLAG, NULL, "leave out new threads and child processes",
     FIELD(no_inherit), NULL},
    {"per-thread", 0, OPTION_FLAG, NULL, "the same, which is what it does to perf's samples",
     FIELD(no_inherit), NULL},
    {"duration", 0, OPTION_CALL, "SECONDS", "stop after sampling this long, and end the command",
     FIELD(duration_ns), option_parse_seconds},
    {0},
};

const struct option_spec rate_option_specs[] = {
    {"freq", 'F', OPTION_CALL, "HZ|max", "samples per second (default: 4000)", FIELD(frequency),
     parse_frequency},
    {"count", 'c', OPTION_NUMBER, "N", "one sample per N events (tracepoints default to 1)",
     FIELD(period), NULL},
    {NULL, 'g', OPTION_CALL, NULL, "record call stacks, by frame pointer", 0, parse_call_graph},
    {"call-graph", 0, OPTION_CALL, "fp|unwind[,SIZE]|dwarf[,SIZE]|lbr",
     "unwind and dwarf need no frame pointers, as they copy SIZE\nbytes of stack. unwind keeps "
     "only "
     "the frames (SIZE: as\nthe rings allow); dwarf keeps the copy (SIZE: 8192).\n"
     "lbr takes the calls that an Intel processor remembers",
     0, parse_call_graph},
    {"keep-dumps", 0, OPTION_CALL, "auto|all|none",
     "with unwind, which samples keep their copy of the stack:\nthose that could not be unwound in "
     "time (the default),\nall, or none, so that no memory contents are recorded",
     FIELD(keep_dumps), parse_keep},
    {0},
};

const struct option_spec sampling_option_specs[] = {
    {"user-callchains", 0, OPTION_FLAG, NULL, "leave the kernel's frames out of stacks",
     FIELD(stack_spaces.only_user), NULL},
    {"kernel-callchains", 0, OPTION_FLAG, NULL, "leave the program's frames out of stacks",
     FIELD(stack_spaces.only_kernel), NULL},
    {"strict-freq", 0, OPTION_FLAG, NULL, "fail if -F is more than the kernel allows",
     FIELD(has_strict_frequency), NULL},
    {"data", 'd', OPTION_FLAG, NULL, "record data addresses", FIELD(data_addresses), NULL},
    {"all-cgroups", 0, OPTION_FLAG, NULL, "record each sample's cgroup", FIELD(all_cgroups), NULL},
    {"switch-events", 0, OPTION_FLAG, NULL, "record context switches", FIELD(switch_events), NULL},
    {"off-cpu", 0, OPTION_FLAG, NULL, "also record where threads wait, and for how long",
     FIELD(off_cpu), NULL},
    {"clockid", 'k', OPTION_CALL, "CLOCK",
     "monotonic (the default), monotonic_raw, realtime,\nboottime, tai, or none for the kernel's "
     "perf clock",
     FIELD(clock_id), parse_clock},
    {0},
};

const struct option_spec runtime_option_specs[] = {
    {"runtimes", 0, OPTION_FLAG, NULL,
     "have Python, node, Java and .NET name their code: sets\na command's variables, and asks "
     "running JVMs with jcmd",
     FIELD(runtimes), NULL},
    {0},
};

const struct option_spec keep_option_specs[] = {
    {"keep-objects", 0, OPTION_CALL, "auto|all|none",
     "copy mapped files into the recording: those that may\nvanish (the default), all, or none",
     FIELD(keep), parse_keep},
    {"keep-budget", 0, OPTION_CALL, "SIZE", "disk space for them (default: 256M; no limit for all)",
     FIELD(keep_budget_bytes), parse_bytes},
    {"buildid-mmap", 0, OPTION_SWITCH, NULL, "have the kernel supply build-ids (default: yes)",
     FIELD(build_id_maps), NULL},
    {0},
};

const struct option_spec ring_option_specs[] = {
    {"threads", 0, OPTION_ATTACHED, "cpu|core|socket|node",
     "one drain thread for each of these, pinned to it\n(default: for each core, pinned to its "
     "node)",
     0, parse_threads},
    {"num-thread", 0, OPTION_NUMBER, "N", "this many drain threads", FIELD(thread_count), NULL},
    {"mmap-pages", 'm', OPTION_CALL, "PAGES|SIZE",
     "size of each CPU's sample ring, such as 256 or 4M", FIELD(ring_bytes), parse_ring_size},
    {0},
};

const struct option_spec size_option_specs[] = {
    {"compression-level", 'z', OPTION_ATTACHED, "LEVEL",
     "compress samples with zstd (level 1 unless given)", FIELD(compression_level), parse_level},
    {"max-size", 0, OPTION_CALL, "SIZE", "end the capture before the recording is larger",
     FIELD(max_size_bytes), parse_bytes},
    {"overwrite", 0, OPTION_FLAG, NULL,
     "keep only the newest samples, in the rings; SIGUSR2\nsaves them as DIR.1, DIR.2 and so on",
     FIELD(overwrite), NULL},
    {0},
};

static struct error *check_unwinding(const struct record_options *options)
{
    if (!record_options_unwind(options))
        return options->keep_dumps ? error_usage("--keep-dumps goes with --call-graph unwind")
                                   : NULL;
    if (!options->unwinder)
        return error_usage("--call-graph unwind needs the analyzer; run 'dotperf record', or use "
                           "--call-graph dwarf");
    if (options->overwrite)
        return error_usage("--call-graph unwind reads each sample, which --overwrite leaves in "
                           "its ring; use --call-graph dwarf");
    if (options->clock_id == CLOCK_PERF)
        return error_usage("--call-graph unwind must read the clock of the samples; leave out -k");
    return NULL;
}

static struct error *check_stack_spaces(const struct record_options *options)
{
    if (options->stack_spaces.only_user && options->stack_spaces.only_kernel)
        return error_usage(
            "--user-callchains and --kernel-callchains each leave the other's frames "
            "out; for both, give neither");
    return options->stack_spaces.only_kernel && options->call_graph > CALL_GRAPH_FRAME_POINTER
               ? error_usage("--kernel-callchains leaves nothing for --call-graph to find; use -g")
               : NULL;
}

static struct error *check_frequency(const struct record_options *options)
{
    if (!options->has_strict_frequency || options->frequency == UINT64_MAX ||
        (options->period && !options->frequency))
        return NULL;
    uint64_t limit = highest_sample_rate();
    return (options->frequency ? options->frequency : DEFAULT_FREQUENCY) > limit
               ? error_new("kernel.perf_event_max_sample_rate allows only %" PRIu64
                           " Hz; lower -F, or raise that",
                           limit)
               : NULL;
}

/* As perf writes it: down to hundredths of a second. */
static void stamp_output(struct record_options *options)
{
    uint64_t now_ns = clock_now_ns(CLOCK_REALTIME);
    char stamp[32] = "";
    struct tm local;
    if (localtime_r(&(time_t){(time_t)(now_ns / NS_PER_SECOND)}, &local))
        strftime(stamp, sizeof(stamp), "%Y%m%d%H%M%S", &local);
    int length = (int)strlen(options->output);
    while (length > 1 && options->output[length - 1] == '/')
        length--;
    options->output = options->stamped_output =
        must_asprintf("%.*s.%s%02d", length, options->output, stamp,
                      (int)(now_ns % NS_PER_SECOND / (10 * NS_PER_MS)));
}

static struct error *check_combination(const struct record_options *options, bool is_stream)
{
    const struct target *target = &options->target;
    if (options->frequency && options->period)
        return error_usage("-F and -c both set the sampling rate; give one of them");
    if (options->period > INT64_MAX)
        return error_usage("-c: the period must be below 2^63");
    if (options->has_thread_level && options->thread_count)
        return error_usage("--threads and --num-thread both choose the threads; give one of them");
    if (is_stream &&
        (options->keep == KEEP_AUTO || options->keep == KEEP_ALL || options->keep_budget_bytes))
        return error_usage("objects cannot be kept in a stream; record into a directory");
    if (options->runtimes && (is_stream || options->keep == KEEP_NONE))
        return error_usage("--runtimes moves the runtimes' logs into the recording; %s",
                           is_stream ? "record into a directory" : "leave out --keep-objects=none");
    if (options->stamps_output && is_stream)
        return error_usage(
            "a stream has no name for --timestamp-filename; record into a directory");
    if (options->overwrite && is_stream)
        return error_usage("--overwrite keeps its sideband on disk; record into a directory");
    if (options->overwrite && options->max_size_bytes)
        return error_usage(
            "with --overwrite, the rings set the size; give -m in place of --max-size");
    if (options->off_cpu && target->cpus.count)
        return error_usage("--off-cpu must see a thread come back on any CPU; leave out -C");
    if (options->off_cpu && options->overwrite)
        return error_usage("--off-cpu needs both ends of each wait, and --overwrite keeps other "
                           "times for each CPU; give one of them");
    if (options->topology && (!target->all_cpus || target->cpus.count))
        return error_usage("--topology works only with -a");
    return NULL;
}

static const char default_output[] = DEFAULT_RECORDING;

bool record_options_name_output(const struct record_options *options)
{
    return options->output != default_output;
}

struct record_options record_options_initial(const struct environment *environment)
{
    return (struct record_options){
        .environment = environment, .output = default_output, .clock_id = CLOCK_MONOTONIC};
}

struct error *record_options_apply(struct record_options *options, const char *const *settings)
{
    const struct option_group groups[] = {
        {NULL, target_option_specs, &options->target},
        {NULL, time_option_specs, options},
        {NULL, control_option_specs, &options->control},
        {NULL, space_option_specs, &options->spaces},
        {NULL, event_option_specs, &options->events},
        {NULL, rate_option_specs, options},
        {NULL, sampling_option_specs, options},
        {NULL, processor_option_specs, options},
        {NULL, source_option_specs, options},
        {NULL, keep_option_specs, options},
        {NULL, ring_option_specs, options},
        {NULL, size_option_specs, options},
        {NULL, label_option_specs, &options->labels},
    };
    return options_apply(groups, ARRAY_SIZE(groups), settings);
}

struct error *record_options_settle(struct record_options *options, probe_finder find_probe)
{
    bool is_stream = !strcmp(options->output, "-");
    TRY(check_combination(options, is_stream));
    TRY(check_unwinding(options));
    TRY(check_stack_spaces(options));
    TRY(check_frequency(options));
    TRY(sources_check(options));
    if (options->all_cgroups)
        TRY(cgroups_check());
    options->keep = is_stream ? KEEP_NONE : options->keep ? options->keep : KEEP_AUTO;
    TRY(rotation_options_settle(options));
    if (!options->keep_budget_bytes)
        options->keep_budget_bytes = min_u64(
            options->keep == KEEP_ALL ? UINT64_MAX : DEFAULT_KEEP_BUDGET_BYTES,
            options->rotation.keep_bytes ? options->rotation.keep_bytes / KEEP_SHARES : UINT64_MAX);
    TRY(target_resolve(&options->target, options->command != NULL));
    TRY(probes_make(&options->events, find_probe, &options->target, options->command,
                    options->environment));
    if (!options->events.count) {
        event_list_add_default(&options->events);
        /* A precise sample has registers that are older than its stack. */
        options->events.items->wants_max_precision = !options->call_graph;
    }
    TRY(spaces_apply(options->spaces, &options->events));
    TRY(processor_check(options));
    event_list_split_hybrid(&options->events);
    TRY(sources_add(options));
    if (options->off_cpu)
        event_list_add_off_cpu(&options->events);
    options->switch_events |= options->off_cpu;
    if (options->control.turns_ns.count > 2 && records_intervals(options))
        return error_usage("-D: a wait or call that spans a gap between ranges would get a wrong "
                           "length; give one range");
    if (options->stamps_output)
        stamp_output(options);
    return NULL;
}

bool records_intervals(const struct record_options *options)
{
    VEC_EACH (event, &options->events)
        if (event->source_of)
            return true;
    return options->off_cpu;
}

uint64_t highest_sample_rate(void)
{
    return (uint64_t)file_number(100000, "/proc/sys/kernel/perf_event_max_sample_rate");
}

bool takes_common_frequency(const struct event *event, const struct record_options *options)
{
    bool is_trace =
        event->attr.type == PERF_TYPE_TRACEPOINT || event->attr.type == PERF_TYPE_BREAKPOINT;
    return !event->has_rate && !options->period && (options->frequency || !is_trace);
}

void record_options_deinit(struct record_options *options)
{
    event_list_deinit(&options->events);
    target_deinit(&options->target);
    control_options_deinit(&options->control);
    free(options->stamped_output);
    options->stamped_output = NULL;
    free(options->runtimes_mark);
    options->runtimes_mark = NULL;
    string_vec_deinit(&options->missing_sources);
    string_vec_deinit(&options->labels);
}
