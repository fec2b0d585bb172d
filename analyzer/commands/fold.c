#include "analyzer/commands/commands.h"

#include "analyzer/commands/reading.h"
#include "analyzer/views/folded.h"

static struct error *parse_weight(void *field, const char *value)
{
    *(bool *)field = !strcmp(value, "samples");
    return *(bool *)field || !strcmp(value, "period")
               ? NULL
               : error_usage("'%s' is not period or samples", value);
}

static const struct option_spec specs[] = {
    {"weight", 0, OPTION_CALL, "period|samples", "what the numbers count (default: period)", 0,
     parse_weight},
    {0},
};

/* Whether they are one event on two kinds of core, as in cpu_core/cycles/ and cpu_atom/cycles/. */
static bool are_twins(const char *a, const char *b)
{
    const char *rest_of_a = strchr(a, '/'), *rest_of_b = strchr(b, '/');
    return rest_of_a && rest_of_b && !strchr(rest_of_a, '=') && !strcmp(rest_of_a, rest_of_b);
}

/* Different events count different things, so they are added up only if --event names them. */
static void choose_events(struct analysis *analysis, bool *is_included)
{
    const struct event_list *events = &analysis->recording.events;
    const char *first = NULL;
    size_t left_out = 0;
    for (size_t i = 0; i < events->count; i++) {
        if (!analysis->tally.events.items[i].samples)
            continue;
        is_included[i] = !first || analysis->options->filter.events.count ||
                         are_twins(first, events->items[i].name);
        left_out += !is_included[i];
        first = first ? first : events->items[i].name;
    }
    if (left_out)
        warn(&analysis->recording.warnings, "events-left-out",
             "folding only %s, one of %zu events with samples; choose with --event", first,
             left_out + 1);
}

struct error *command_fold(int argc, char **argv)
{
    bool by_samples = false;
    const struct command_line line = {
        .command = "dotperf fold",
        .description =
            "Prints each distinct stack as 'comm;outer;...;leaf WEIGHT', for flame graph tools.",
        .examples = "  dotperf fold > stacks.folded\n"
                    "  dotperf fold --weight samples --comms python3\n",
    };
    AUTO(reading_deinit) struct reading reading = {0};
    TRY(reading_begin(&reading, line, (struct option_group){"Fold", specs, &by_samples}, argc,
                      argv));
    if (reading.is_done)
        return NULL;
    TRY(analysis_run(&reading.analysis, DETAIL_COMM | DETAIL_CALLERS));
    AUTO_FREE bool *is_included =
        must_calloc(reading.analysis.recording.events.count, sizeof(bool));
    choose_events(&reading.analysis, is_included);
    struct output *output = reading_output(&reading);
    folded_print(&reading.analysis, is_included, by_samples, output);
    return output_close(output);
}
