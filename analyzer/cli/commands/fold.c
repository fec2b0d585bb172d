/* fold and flame: the same stacks, as text and as a picture. */
#include "analyzer/cli/commands/commands.h"
#include "analyzer/cli/commands/reading.h"
#include "analyzer/cli/views/folded.h"
#include "analyzer/cli/web/flame.h"
#include "analyzer/input/counted.h"
#include "analyzer/profile/comparison.h"
#include "common/cli/command_line.h"

struct fold_options {
    struct folding_options folding;
    struct flame_options flame;
    struct keying keying;
    const char *output, *old;
};

#define FIELD(name) offsetof(struct fold_options, name)
static const struct option_spec flame_specs[] = {
    {"output", 'o', OPTION_STRING, "FILE", "where to write, or - for stdout (default: flame.svg)",
     FIELD(output), NULL},
    {"title", 0, OPTION_STRING, "TEXT", "the heading (default: the event)", FIELD(flame.title),
     NULL},
    {"diff", 0, OPTION_STRING, "OLD", "colour each frame by its change since this recording",
     FIELD(old), NULL},
    {"normalize", 0, OPTION_FLAG, NULL, "with --diff, compare shares and not costs",
     FIELD(flame.normalizes), NULL},
    /* The rest are fold's too. */
    {"weight", 0, OPTION_CALL, "WHAT",
     "what is counted: period (the default), samples, or a\nfield, such as bytes",
     FIELD(keying.weight), keying_parse_weight},
    {"sort", 's', OPTION_CALL, "KEYS",
     "what stacks begin with (default: comm): host comm pid\ntid cpu core core_kind socket node "
     "caller\n"
     "kernel_caller lock time trace field:NAME",
     FIELD(folding.roots), folding_parse_roots},
    {"reverse", 0, OPTION_FLAG, NULL, "turn the stacks round, to merge them from the leaf",
     FIELD(folding.is_reversed), NULL},
    {0},
};
static const struct option_spec *const fold_specs = flame_specs + 4;

static struct error *run(struct reading *reading, struct fold_options *options)
{
    const struct counted *counted = reading->session.recording.counted;
    if (!options->folding.roots.count && (!counted || counted->has_comms))
        TRY(folding_parse_roots(&options->folding.roots, "comm"));
    struct keying *keying = &options->keying;
    keying->order = &options->folding.roots;
    options->flame.by_samples = keying->weight && !strcmp(keying->weight, "samples");
    keying->weight = options->flame.by_samples ? NULL : keying->weight;
    reading->merges_twins = true;
    return reading_run(reading, DETAIL_CALLERS);
}

struct error *command_fold(int argc, char **argv)
{
    struct fold_options options = {.folding.is_plain = true};
    const struct command_line line = {
        .command = "dotperf fold",
        .description =
            "Prints each distinct stack as 'comm;outer;...;leaf WEIGHT', for flame graph tools.",
        .examples = "  dotperf fold > stacks.folded\n"
                    "  dotperf fold --weight samples --comms python3\n"
                    "  dotperf fold -i web1.tar -i web2.tar -s host,comm\n",
    };
    AUTO(reading_deinit) struct reading reading = {.merges = true, .keying = &options.keying};
    TRY(reading_begin(&reading, line, (struct option_group){"Fold", fold_specs, &options}, argc,
                      argv));
    if (reading.is_done)
        return NULL;
    TRY(run(&reading, &options));
    AUTO_FREE bool *is_included =
        profile_choose_events(&reading.profile, &reading.profile.warnings);
    options.folding.is_included = is_included;
    options.folding.used_up = reading.profile.parts.items;
    AUTO(folding_deinit) struct folding folding;
    folding_build(&folding, &reading.profile, &options.folding);
    struct output *output = reading_output(&reading);
    folded_print(&folding, options.flame.by_samples, reading.profile.threads, output);
    return output_close(output);
}

static struct error *open_flame_inputs(struct reading *reading, struct fold_options *options)
{
    if (options->flame.normalizes && !options->old)
        return error_usage("--normalize is for comparing; give --diff OLD too");
    if (options->old) {
        vec_extend(&reading->inputs, 1);
        options->folding.old_input = (uint32_t)reading->inputs.count;
        vec_push(&reading->inputs, options->old);
    }
    return reading_open(reading);
}

struct error *command_flame(int argc, char **argv)
{
    struct fold_options options = {.output = "flame.svg"};
    const struct command_line line = {
        .command = "dotperf flame",
        .description =
            "Draws a flame graph as an SVG file. In a browser, a click zooms and / searches.",
        .examples = "  dotperf flame -o flame.svg\n"
                    "  dotperf flame --event off-cpu -o waits.svg\n"
                    "  dotperf flame --diff .perf.old -o change.svg\n",
    };
    AUTO(reading_deinit) struct reading reading = {.merges = true, .keying = &options.keying};
    TRY(reading_parse(&reading, line, (struct option_group){"Flame graph", flame_specs, &options},
                      argc, argv));
    if (reading.is_done)
        return NULL;
    struct profile *profile = &reading.profile;
    TRY(open_flame_inputs(&reading, &options));
    AUTO(output_file_close) struct destination destination = {0};
    TRY(reading_open_destination(&reading, &destination, options.output, false));
    TRY(run(&reading, &options));
    AUTO_FREE bool *is_included = profile_choose_events(profile, &profile->warnings);
    options.folding.is_included = is_included;
    if (options.old)
        TRY(comparison_prepare(profile, options.folding.old_input, is_included));
    if (!profile->has_stacks)
        warn(&profile->warnings, "no-stacks",
             "the recording has no call stacks to draw; record with -g");
    AUTO(buf_deinit) struct buf svg = {0};
    flame_draw(profile, &options.folding, &options.flame, &svg);
    print_warnings(&profile->warnings);
    return output_file_put(&destination, &svg);
}
