#include <math.h>

#include "analyzer/cli/commands/commands.h"
#include "analyzer/cli/commands/reading.h"
#include "analyzer/cli/views/diff.h"
#include "common/cli/command_line.h"
#include "format/layout.h"

struct diff_options {
    struct comparison comparison;
    enum choice children;
    struct diff_view view;
    double most_percent; /* negative if it was not given */
    bool as_json;
};

static struct error *parse_growth(void *field, const char *value)
{
    char *end;
    double *percent = field;
    *percent = strtod(value, &end);
    return end > value && (!*end || !strcmp(end, "%")) && isfinite(*percent) && *percent >= 0
               ? NULL
               : error_usage("'%s' is not a percentage, such as 5", value);
}

static struct error *parse_computation(void *field, const char *value)
{
    struct diff_options *options = field;
    if (!strcmp(value, "ratio"))
        options->view.with_ratio = true;
    else if (!strcmp(value, "delta") || !strcmp(value, "delta-abs"))
        options->comparison.normalizes = true;
    else
        return error_usage(
            "'%s' is not delta, delta-abs or ratio; for perf's wdiff, weigh the periods of --json, "
            "and for its cycles, use 'dotperf report -b --weight cycles'",
            value);
    return NULL;
}

#define FIELD(name) offsetof(struct diff_options, name)
static const struct option_spec specs[] = {
    {"sort", 's', OPTION_CALL, "KEYS", "match by these keys of report (default: dso,symbol)",
     FIELD(comparison.options.order), sort_order_parse},
    {"children", 0, OPTION_SWITCH, NULL, "count callees into their callers (default: no)",
     FIELD(children), NULL},
    {"normalize", 0, OPTION_FLAG, NULL, "compare shares, for runs of different lengths",
     FIELD(comparison.normalizes), NULL},
    {"compute", 0, OPTION_CALL, "WHAT",
     "ratio adds a column of new / old; delta and delta-abs\nare the same as --normalize", 0,
     parse_computation},
    {"baseline-only", 'b', OPTION_FLAG, NULL, "hide the rows that the old recording lacks",
     FIELD(view.only_old), NULL},
    {"percent-limit", 0, OPTION_CALL, "PERCENT", "hide smaller changes", FIELD(view.min_percent),
     option_parse_percent},
    {"fail-above", 0, OPTION_CALL, "PERCENT",
     "exit with 1 if the total or a row grew by more than\nthis share of the old total, and by "
     "more than noise",
     FIELD(most_percent), parse_growth},
    {"quiet", 'q', OPTION_FLAG, NULL, "leave out the header lines", FIELD(view.no_header), NULL},
    {"period", 'p', OPTION_IGNORED, NULL, "no-op: event counts are shown, except with --normalize",
     0, NULL},
    {"json", 0, OPTION_FLAG, NULL, "print JSON", FIELD(as_json), NULL},
    {0},
};

static struct error *choose_inputs(struct reading *reading)
{
    for (char **operand = reading->operands; *operand; operand++)
        vec_push(&reading->inputs, *operand);
    if (!reading->inputs.count)
        vec_push(&reading->inputs, DEFAULT_RECORDING OLD_SUFFIX);
    reading->has_default_input = reading->inputs.count == 1;
    if (reading->has_default_input)
        vec_push(&reading->inputs, DEFAULT_RECORDING);
    return reading->inputs.count == 2
               ? NULL
               : error_usage("give two recordings, the old and then the new");
}

static struct error *judge(const struct comparison *comparison, double most_percent)
{
    VEC_EACH (event, &comparison->events) {
        VEC_EACH (row, &event->rows) {
            if (row->change.is_noise || row->change.percent <= most_percent)
                continue;
            AUTO(buf_deinit) struct buf keys = {0};
            diff_add_keys(&keys, comparison, row->row, NULL);
            return error_new("%s grew by %.2f%% of the %s, which is above --fail-above %g",
                             buf_string(&keys), row->change.percent, event->event->name,
                             most_percent);
        }
        if (!comparison->normalizes && !event->change.is_noise &&
            event->change.percent > most_percent)
            return error_new("the total of %s grew by %.2f%%, which is above --fail-above %g",
                             event->event->name, event->change.percent, most_percent);
    }
    return NULL;
}

static void diff_options_deinit(struct diff_options *options)
{
    comparison_deinit(&options->comparison);
}

struct error *command_diff(int argc, char **argv)
{
    AUTO(diff_options_deinit) struct diff_options options = {.most_percent = -1};
    const struct command_line line = {
        .command = "dotperf diff",
        .operands = "[OLD [NEW]]",
        .description = "Shows what got slower or faster, the biggest change first. Functions are "
                       "matched by name.\n"
                       "By default it compares .perf.old, the previous recording, with .perf.",
        .examples = "  dotperf diff\n"
                    "  dotperf diff before.tar after.tar --children --percent-limit 1\n"
                    "  dotperf diff main.perf branch.perf --fail-above 5\n",
    };
    struct keying keying = {.order = &options.comparison.options.order};
    AUTO(reading_deinit)
    struct reading reading = {.merges = true, .merges_twins = true, .keying = &keying};
    TRY(reading_parse(&reading, line, (struct option_group){"Diff", specs, &options}, argc, argv));
    if (reading.is_done)
        return NULL;
    struct comparison *comparison = &options.comparison;
    if (!comparison->options.order.count)
        TRY(sort_order_parse(&comparison->options.order, "dso,symbol"));
    comparison->options.with_children = options.children == CHOICE_YES;
    TRY(choose_inputs(&reading));
    TRY(reading_open(&reading));
    TRY(reading_run(&reading, comparison->options.with_children ? DETAIL_CALLERS : 0));
    AUTO_FREE bool *is_included = must_malloc(reading.profile.events.count);
    memset(is_included, true, reading.profile.events.count);
    struct error *error = comparison_prepare(&reading.profile, 0, is_included);
    error = error ? error : comparison_build(comparison, &reading.profile, is_included);
    if (error) {
        print_warnings(&reading.profile.warnings);
        return error;
    }
    struct output *output = reading_output(&reading);
    (options.as_json ? diff_print_json : diff_print_text)(comparison, &options.view, output);
    TRY(output_close(output));
    return options.most_percent < 0 ? NULL : judge(comparison, options.most_percent);
}
