/* dotperf-generate: writes the recording of a made-up host, and prints what it must add up to. */
#include "common/cli/command_line.h"
#include "common/file.h"
#include "common/json.h"
#include "common/options.h"
#include "tools/generate/simulation.h"

#include <unistd.h>

const int exit_status_failure = 1;

#define MAX_SAMPLES (UINT64_C(1) << 40)
enum { MAX_PROCESSES = 3000000 }; /* with their threads, they stay below MAX_PID */

struct settings {
    struct plan plan;
    uint64_t size_bytes;
};

static struct error *parse_size_option(void *field, const char *value)
{
    return parse_size(value, field) && *(uint64_t *)field
               ? NULL
               : error_usage("'%s' is not a size such as 10G", value);
}

static struct error *parse_duration(void *field, const char *value)
{
    const uint64_t *time_ns = field;
    return parse_seconds(value, field) && *time_ns && *time_ns <= 1000000 * NS_PER_SECOND
               ? NULL
               : error_usage("'%s' is not a number of seconds above 0, up to a million", value);
}

#define AT(field) offsetof(struct settings, field)

static const struct option_spec specs[] = {
    {"output", 'o', OPTION_STRING, "PATH", "what to write; it must not exist", AT(plan.output),
     NULL},
    {"cpus", 0, OPTION_NUMBER, "N", "CPUs (default: 1024)", AT(plan.cpus), NULL},
    {"processes", 0, OPTION_NUMBER, "N", "processes (default: 100000)", AT(plan.processes), NULL},
    {"samples", 0, OPTION_NUMBER, "N", "samples (default: 1000000)", AT(plan.samples), NULL},
    {"size", 0, OPTION_CALL, "SIZE", "about this many bytes of samples, before compression",
     AT(size_bytes), parse_size_option},
    {"duration", 0, OPTION_CALL, "SECONDS", "the time that they span (default: 10)",
     AT(plan.duration_ns), parse_duration},
    {"call-graph", 'g', OPTION_FLAG, NULL, "give samples call chains", AT(plan.has_call_graphs),
     NULL},
    {"lose", 0, OPTION_CPUS, "CPUS", "write LOST records on these CPUs", AT(plan.lossy_cpus), NULL},
    {"streams", 0, OPTION_NUMBER, "N", "put the same samples on only this many CPUs",
     AT(plan.streams), NULL},
    {"compress", 'z', OPTION_FLAG, NULL, "compress the records", AT(plan.is_compressed), NULL},
    {"perf-data", 0, OPTION_FLAG, NULL, "write a perf.data, and its symbols under PATH.symfs",
     AT(plan.is_perf_data), NULL},
    {0},
};

static struct error *complete_plan(struct plan *plan, uint64_t size_bytes)
{
    if (!plan->output)
        return error_usage("there is nowhere to write; give -o PATH");
    if (plan->samples && size_bytes)
        return error_usage("--samples and --size both set the size; give one");
    if (plan->is_compressed && plan->is_perf_data)
        return error_usage("a perf.data is not written compressed; leave out -z");
    if (!plan->samples)
        plan->samples = size_bytes ? samples_in(plan, size_bytes) : 1000000;
    if (!plan->streams)
        plan->streams = plan->cpus;
    if (plan->cpus > MAX_CPUS || plan->processes > MAX_PROCESSES || plan->samples > MAX_SAMPLES)
        return error_usage("that is too large; the limits are %d CPUs, %d processes, 2^40 samples",
                           MAX_CPUS, MAX_PROCESSES);
    if (plan->streams > plan->cpus ||
        (plan->lossy_cpus.count && (uint64_t)*vec_last(&plan->lossy_cpus) >= plan->cpus))
        return error_usage("--streams and --lose must stay within the CPUs; raise --cpus");
    return NULL;
}

static void set_count(json_t *object, const char *key, uint64_t count)
{
    if (count)
        json_object_set_new(object, key, json_count(count));
}

static json_t *counts_by_cpu(const u64_vec *counts)
{
    json_t *object = json_object();
    for (size_t cpu = 0; cpu < counts->count; cpu++) {
        AUTO_FREE char *key = must_asprintf("%zu", cpu);
        set_count(object, key, counts->items[cpu]);
    }
    return object;
}

static struct error *print_totals(const struct totals *totals)
{
    json_t *commands = json_object(), *symbols = json_object();
    for (uint32_t i = 0; i < IMAGES; i++) {
        const struct image image = image_of(i);
        if (i < PROGRAMS)
            set_count(commands, image.name.text, totals->by_program[i]);
        for (uint32_t n = 0; n < FUNCTIONS; n++)
            set_count(symbols, function_name(&image, n).text, totals->by_function[i][n]);
    }
    AUTO_JSON json_t *root =
        json_pack("{so so so so so so}", "samples", json_count(totals->samples), "period_ns",
                  json_count(totals->period_ns), "lost", counts_by_cpu(&totals->lost_by_stream),
                  "cpu", counts_by_cpu(&totals->by_stream), "comm", commands, "symbol", symbols);
    AUTO(buf_deinit) struct buf text = {0};
    json_add_text(&text, root, JSON_INDENT(1));
    buf_add_char(&text, '\n');
    return write_fully(STDOUT_FILENO, text.data, text.size)
               ? NULL
               : error_errno("cannot print the totals");
}

static struct error *generate(struct settings *settings, int argc, char **argv)
{
    struct command_line line = {
        .command = "dotperf-generate",
        .description =
            "Writes the recording of a made-up host, the same on every run. Prints, as JSON, its\n"
            "samples by cpu, comm and symbol, and those lost by CPU.",
        .examples = "  dotperf-generate -o big.perf --size 10G --duration 60 > totals.json\n"
                    "  dotperf-generate -o big.data --perf-data -g --lose 3,70-79 > totals.json\n"
                    "  perf report -i big.data --symfs big.data.symfs \\\n"
                    "      --kallsyms big.data.symfs/kallsyms\n",
        .groups = &(struct option_group){"Options", specs, settings},
        .group_count = 1};
    TRY(options_parse(&line, argc, argv));
    if (line.showed_help)
        return NULL;
    TRY(complete_plan(&settings->plan, settings->size_bytes));
    AUTO(totals_deinit) struct totals totals = {0};
    TRY(simulate(&settings->plan, &totals));
    return print_totals(&totals);
}

int main(int argc, char **argv)
{
    json_setup();
    struct settings settings = {
        .plan = {.cpus = 1024, .processes = 100000, .duration_ns = 10 * NS_PER_SECOND}};
    struct error *error = generate(&settings, argc, argv);
    idset_deinit(&settings.plan.lossy_cpus);
    return error ? error_report(error) : 0;
}
