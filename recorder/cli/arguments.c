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

#define FIELD(name) offsetof(struct record_options, name)

static const struct option_spec output_options[] = {
    {"output", 'o', OPTION_STRING, "DIR", "where to record (default: .perf); - streams to stdout",
     FIELD(output), NULL},
    {0},
};

static const struct option_spec message_options[] = {
    {"quiet", 'q', OPTION_FLAG, NULL, "print only errors and data loss", FIELD(quiet), NULL},
    {"version", 0, OPTION_CALL, NULL, "print the version", FIELD(is_done), print_version},
    {0},
};

static const struct option_spec plan_options[] = {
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
        {"What", event_option_specs, &options->events},
        {NULL, rate_option_specs, options},
        {NULL, sampling_option_specs, options},
        {NULL, processor_option_specs, options},
        {NULL, runtime_option_specs, options},
        {NULL, source_option_specs, options},
        {"Output", output_options, options},
        {NULL, keep_option_specs, options},
        {NULL, message_options, options},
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
