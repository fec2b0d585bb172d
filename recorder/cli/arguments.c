#include "recorder/cli/arguments.h"

#include "common/version.h"
#include "recorder/processor.h"
#include "recorder/sources.h"

#include <stdio.h>

static struct error *print_version(void *field, const char *value)
{
    (void)value;
    puts("dotperf-record " DOTPERF_VERSION);
    *(bool *)field = true;
    return NULL;
}

static struct error *ignore_value(void *field, const char *value)
{
    (void)field;
    (void)value;
    return NULL;
}

static struct error *exclude_recorder(void *events, const char *value)
{
    (void)value;
    return event_list_filter(events, "comm != \"" DRAIN_NAME "\" && comm != \"" RECORDER_NAME
                                     "\" && comm != \"" KEEPER_NAME "\"");
}

static const struct option_spec filter_options[] = {
    {"exclude-perf", 0, OPTION_CALL, NULL, "a --filter that leaves out the recorder itself", 0,
     exclude_recorder},
    {0},
};

#define FIELD(name) offsetof(struct record_options, name)

static const struct option_spec output_options[] = {
    {"output", 'o', OPTION_STRING, "DIR", "where to record (default: .perf); - streams to stdout",
     FIELD(output), NULL},
    {"timestamp-filename", 0, OPTION_FLAG, NULL, "add the date and time to that name",
     FIELD(stamps_output), NULL},
    {0},
};

static const struct option_spec message_options[] = {
    {"quiet", 'q', OPTION_FLAG, NULL, "print only errors and data loss", FIELD(quiet), NULL},
    {"verbose", 'v', OPTION_FLAG, NULL, "first print what --dry-run would", FIELD(verbose), NULL},
    {"version", 0, OPTION_CALL, NULL, "print the version", FIELD(is_done), print_version},
    {0},
};

static const struct option_spec plan_options[] = {
    {"realtime", 'r', OPTION_NUMBER, "PRIORITY",
     "drain the rings at this real-time priority, 1 to 99", FIELD(realtime_priority), NULL},
    {"dry-run", 0, OPTION_FLAG, NULL, "print the threads, memory and files that it would use",
     FIELD(dry_run), NULL},
    {"topology", 0, OPTION_STRING, "FILE", "for measuring: made-up CPUs, laid over the real ones",
     FIELD(topology), NULL},
    {0},
};

static const struct option_spec ignored_options[] = {
    {"no-buildid", 'B', OPTION_IGNORED, NULL, "no-op: there is no pass over the samples", 0, NULL},
    {"no-buildid-cache", 'N', OPTION_IGNORED, NULL, "no-op: there is no cache", 0, NULL},
    {"no-bpf-event", 0, OPTION_IGNORED, NULL, "no-op: naming BPF programs costs nothing", 0, NULL},
    {"sample-cpu", 0, OPTION_IGNORED, NULL, "no-op: a sample's CPU is always known", 0, NULL},
    {"timestamp", 'T', OPTION_IGNORED, NULL, "no-op: so is its time", 0, NULL},
    {"period", 'P', OPTION_IGNORED, NULL, "no-op: so is its period", 0, NULL},
    {"sample-identifier", 0, OPTION_IGNORED, NULL, "no-op: so is its event", 0, NULL},
    {"stat", 's', OPTION_IGNORED, NULL, "no-op: so is its thread, for 'report -s tid'", 0, NULL},
    {"raw-samples", 'R', OPTION_IGNORED, NULL, "no-op: tracepoints always have their fields", 0,
     NULL},
    {"buildid-all", 0, OPTION_IGNORED, NULL, "no-op: every mapped file is identified", 0, NULL},
    {"timestamp-boundary", 0, OPTION_IGNORED, NULL, "no-op: the start and end are always noted", 0,
     NULL},
    {"aio", 0, OPTION_ATTACHED, "N", "no-op: each core has a thread that writes", 0, ignore_value},
    {"affinity", 0, OPTION_IGNORED, "node|cpu", "no-op: --threads pins those threads", 0, NULL},
    {"mmap-flush", 0, OPTION_IGNORED, "SIZE", "no-op: rings are written in large pieces", 0, NULL},
    {"no-buffering", 0, OPTION_IGNORED, NULL, "no-op: samples are written within 250 ms", 0, NULL},
    {"proc-map-timeout", 0, OPTION_IGNORED, "MS", "no-op: maps are always read whole", 0, NULL},
    {"num-thread-synthesize", 0, OPTION_IGNORED, "N", "no-op: /proc is read on all cores", 0, NULL},
    {0},
};

typedef VEC(struct option_spec) option_spec_vec;

static void option_specs_deinit(option_spec_vec *specs)
{
    vec_deinit(specs);
}

static void copy_target_specs(const struct option_spec *hiding, option_spec_vec *specs)
{
    for (const struct option_spec *spec = target_option_specs; spec->name; spec++) {
        vec_push(specs, *spec);
        for (const struct option_spec *other = hiding; other->name; other++)
            if (other->letter == spec->letter)
                vec_last(specs)->letter = 0;
    }
    vec_push(specs, (struct option_spec){0});
}

struct error *record_variant_parse(struct record_options *options,
                                   const struct record_variant *variant,
                                   const struct option_defaults *defaults,
                                   struct applied_options *applied, int argc, char **argv)
{
    AUTO(option_specs_deinit) option_spec_vec targets = {0};
    if (variant)
        copy_target_specs(variant->group.specs, &targets);
    const struct option_group groups[] = {
        variant ? variant->group : (struct option_group){0},
        {"Whom and when", variant ? targets.items : target_option_specs, &options->target},
        {NULL, time_option_specs, options},
        {NULL, control_option_specs, &options->control},
        {"What", event_option_specs, &options->events},
        {NULL, filter_options, &options->events},
        {NULL, space_option_specs, &options->spaces},
        {NULL, rate_option_specs, options},
        {NULL, sampling_option_specs, options},
        {NULL, processor_option_specs, options},
        {NULL, runtime_option_specs, options},
        {NULL, source_option_specs, options},
        {"Output", output_options, options},
        {NULL, label_option_specs, &options->labels},
        {NULL, keep_option_specs, options},
        {NULL, message_options, options},
        {"Rotation", rotation_option_specs, &options->rotation},
        {"Cost", ring_option_specs, options},
        {NULL, size_option_specs, options},
        {NULL, plan_options, options},
        {"Accepted for the sake of perf command lines", ignored_options, options},
    };
    struct command_line line = {
        .command = "dotperf record",
        .operands = "[-- COMMAND [ARGUMENTS]]",
        .description = "Samples a command, running tasks or the whole machine into a directory.\n"
                       "Ctrl-C stops it. The previous recording is kept as DIR.old.",
        .examples = "  dotperf record -g -- make -j8\n"
                    "  dotperf record -a -F 99 --duration 30\n"
                    "  dotperf record -e 'syscalls:sys_enter_write' --filter 'fd == 2' -p 1234\n",
        .groups = groups + !variant,
        .group_count = ARRAY_SIZE(groups) - !variant,
        .alternatives = (const char *const[]){RECORD_ALTERNATIVES, NULL},
        .defaults = defaults,
        .applied = applied,
    };
    if (variant) {
        line.command = variant->command;
        line.description = variant->description;
        line.examples = variant->examples;
    }
    options->allows_group_reads = true;
    TRY(options_parse(&line, argc, argv));
    options->is_done |= line.showed_help;
    options->argv = argv;
    options->command = line.rest && *line.rest ? line.rest : NULL;
    return NULL;
}
