#include "analyzer/cli/commands/commands.h"
#include "analyzer/cli/commands/reading.h"
#include "analyzer/cli/views/annotation.h"
#include "common/cli/command_line.h"
#include "common/sort.h"
#include "common/suggest.h"
#include "common/units.h"

struct annotate_options {
    struct annotation_options view;
    const char *symbol;
    enum choice source;
    bool shows_group;
    double min_percent; /* negative if it was not given */
};

static struct error *parse_style(void *field, const char *value)
{
    *(bool *)field = !strcmp(value, "intel");
    return *(bool *)field || !strcmp(value, "att") ? NULL
                                                   : error_usage("'%s' is not att or intel", value);
}

#define FIELD(name) offsetof(struct annotate_options, name)
static const struct option_spec specs[] = {
    {"symbol", 's', OPTION_STRING, "SYMBOL", "the same as the operand", FIELD(symbol), NULL},
    {"disassembler-style", 'M', OPTION_CALL, "att|intel", "the syntax for x86 (default: att)",
     FIELD(view.is_intel), parse_style},
    {"source", 0, OPTION_SWITCH, NULL, "show the text of source lines (default: yes)",
     FIELD(source), NULL},
    {"show-nr-samples", 'n', OPTION_FLAG, NULL, "add a column with the number of samples",
     FIELD(view.shows_samples), NULL},
    {"show-total-period", 0, OPTION_FLAG, NULL, "add a column with the event's count",
     FIELD(view.shows_period), NULL},
    {"full-paths", 'P', OPTION_FLAG, NULL, "show the whole paths of source files",
     FIELD(view.has_full_paths), NULL},
    {"group", 0, OPTION_FLAG, NULL, "show the events of a group side by side, with ratios",
     FIELD(shows_group), NULL},
    {"percent-limit", 0, OPTION_CALL, "PERCENT", "show every function that has at least this share",
     FIELD(min_percent), option_parse_percent},
    {"stdio", 0, OPTION_IGNORED, NULL, "no-op: the output is always text", 0, NULL},
    {"stdio2", 0, OPTION_IGNORED, NULL, "no-op: there is one form of text", 0, NULL},
    {"verbose", 'v', OPTION_IGNORED, NULL,
     "no-op: addresses and the object's path are always shown", 0, NULL},
    {"skip-missing", 0, OPTION_IGNORED, NULL, "no-op: code that is missing is no error", 0, NULL},
    {"print-line", 'l', OPTION_IGNORED, NULL, "no-op: the hottest lines always come first", 0,
     NULL},
    {0},
};

static int compare_functions(const void *a, const void *b, void *argument)
{
    const struct naming *naming = argument;
    const struct keyed *left = a, *right = b;
    const struct function *first = &naming->functions.items[left->value],
                          *second = &naming->functions.items[right->value];
    int order = compare_u64(right->key, left->key);
    order = order ? order : compare_u64(first->object, second->object);
    return order ? order
                 : strcmp(name_of_function(naming, first), name_of_function(naming, second));
}

/*
 * As the values of `chosen`, the hottest first: the functions that have that name and at least that
 * share. If neither is given, the hottest.
 */
static struct error *choose_functions(const struct profile *profile, const bool *is_included,
                                      const char *symbol, double min_percent, keyed_vec *chosen)
{
    const struct naming *naming = &profile->naming;
    AUTO(keyed_vec_deinit) keyed_vec all = {0};
    AUTO(string_vec_deinit) string_vec others = {0};
    vec_extend(&all, naming->functions.count);
    VEC_EACH (part, &profile->parts) {
        for (uint32_t id = 0; id < part->weights.count; id++) {
            const uint32_t *words = intern_key(&part->table, id);
            struct keyed *entry = &all.items[naming->frames[words[STACK_LEAF]].function];
            if (profile_passes(profile, words) &&
                is_included[context_of(profile, words[STACK_CONTEXT]).event])
                *entry = (struct keyed){entry->key + part->weights.items[id].period,
                                        (uint64_t)(entry - all.items)};
        }
    }
    qsort_r(all.items, all.count, sizeof(*all.items), compare_functions, (void *)naming);
    const struct keyed *fallback = NULL;
    uint64_t total = 0;
    VEC_EACH (entry, &all)
        total += entry->key;
    for (const struct keyed *entry = all.items; entry < all.items + all.count && entry->key;
         entry++) {
        const struct function *function = &naming->functions.items[entry->value];
        const char *name = name_of_function(naming, function);
        bool has_code = function->quality != NAME_NONE &&
                        object_is_elf(&profile->objects.items[function->object]);
        if (percent_of(entry->key, total) < min_percent)
            break;
        fallback = fallback ? fallback : entry;
        if (symbol ? !strcmp(name, symbol) : min_percent >= 0 || (has_code && !chosen->count))
            vec_push(chosen, *entry);
        else if (symbol)
            vec_push(&others, must_strdup(name));
    }
    if (!symbol && !chosen->count && fallback)
        vec_push(chosen, *fallback);
    if (chosen->count)
        return NULL;
    print_warnings(&profile->warnings);
    if (total && min_percent > 0)
        return error_new("no such function has %g%% of the samples; lower --percent-limit",
                         min_percent);
    if (!symbol)
        return error_new("there is no sample to annotate");
    return error_suggest(error_new("no sample is in a function '%s'", symbol), symbol, &others,
                         "'dotperf report --no-children' lists those that have some; for an "
                         "inlined one, name its caller");
}

/* Finds the group of the first event with samples, and marks it. The caller frees the result. */
static bool *choose_group(struct profile *profile, struct event_group *group)
{
    bool *is_included = must_calloc(profile->events.count, sizeof(bool));
    for (uint32_t event = 0; event < profile->events.count; event++) {
        if (!profile->tally.events.items[event].samples)
            continue;
        if (!group->count)
            *group = event_group_of(profile, event);
        is_included[event] = event_group_place(group, event) < group->count;
        if (!is_included[event])
            warn(&profile->warnings, "events-left-out",
                 "%s is in another group, and is not shown; choose events with --event",
                 profile->events.items[event].name);
    }
    return is_included;
}

struct error *command_annotate(int argc, char **argv)
{
    struct annotate_options options = {.min_percent = -1};
    const struct command_line line = {
        .command = "dotperf annotate",
        .operands = "[SYMBOL]",
        .description =
            "Shows a function's source lines and instructions, with their shares of its samples.\n"
            "Without a symbol, it takes the hottest function whose code is in a file.",
        .examples = "  dotperf annotate\n"
                    "  dotperf annotate 'Parser::next_token' --dsos libparse.so -M intel\n",
    };
    AUTO(reading_deinit) struct reading reading = {.merges_twins = true};
    TRY(reading_parse(&reading, line, (struct option_group){"Annotate", specs, &options}, argc,
                      argv));
    if (reading.is_done)
        return NULL;
    if (reading.operands[0] && (options.symbol || reading.operands[1]))
        return error_usage("give one symbol, in quotes if it has spaces");
    if (options.shows_group && (options.view.shows_samples || options.view.shows_period))
        return error_usage("--group has its own columns; leave out -n and --show-total-period");
    options.view.has_full_paths |= reading.options.full_source_paths;
    options.view.hides_source = options.source == CHOICE_NO;
    struct profile *profile = &reading.profile;
    TRY(reading_open(&reading));
    TRY(reading_run(&reading, 0));
    struct event_group group = {0};
    AUTO_FREE bool *is_included = options.shows_group
                                      ? choose_group(profile, &group)
                                      : profile_choose_events(profile, &profile->warnings);
    options.view.group = options.shows_group ? &group : NULL;
    AUTO_FREE bool *is_leading = must_calloc(profile->events.count, sizeof(bool));
    is_leading[group.events[0]] = true;
    AUTO(keyed_vec_deinit) keyed_vec chosen = {0};
    const char *symbol = options.symbol ? options.symbol : reading.operands[0];
    TRY(choose_functions(profile, options.shows_group && !symbol ? is_leading : is_included, symbol,
                         options.min_percent, &chosen));
    struct output *output = reading_output(&reading);
    VEC_EACH (entry, &chosen)
        annotation_print(&reading.session.locator, profile,
                         &profile->naming.functions.items[entry->value], is_included, options.view,
                         output);
    return output_close(output);
}
