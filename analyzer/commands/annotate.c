#include "analyzer/commands/commands.h"
#include "analyzer/commands/reading.h"
#include "analyzer/views/annotation.h"
#include "common/sort.h"
#include "common/suggest.h"

struct annotate_options {
    struct annotation_options view;
    const char *symbol;
    enum choice source;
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
    {"stdio", 0, OPTION_IGNORED, NULL, "no-op: the output is always text", 0, NULL},
    {"print-line", 'l', OPTION_IGNORED, NULL, "no-op: the hottest lines always come first", 0,
     NULL},
    {0},
};

/* Fills `weights`, by frame, with the samples whose leaf it is. */
static void weigh_frames(const struct analysis *analysis, const bool *is_included,
                         struct weight *weights)
{
    VEC_EACH (part, &analysis->profile.parts) {
        for (uint32_t id = 0; id < intern_count(&part->runs); id++) {
            const uint32_t *run = intern_key(&part->runs, id);
            if (is_included[context_of(&analysis->profile, run[STACK_CONTEXT]).event] &&
                analysis->passes_function[analysis->naming.frames[run[STACK_LEAF]].function])
                weight_add(&weights[run[STACK_LEAF]], part->weights.items[id]);
        }
    }
}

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

/* The functions of that name as the values of `chosen`, the hottest first; or else the hottest. */
static struct error *choose_functions(struct analysis *analysis, const struct weight *weights,
                                      const char *symbol, keyed_vec *chosen)
{
    struct naming *naming = &analysis->naming;
    AUTO(keyed_vec_deinit) keyed_vec all = {0};
    AUTO(string_vec_deinit) string_vec others = {0};
    vec_extend(&all, naming->functions.count);
    for (uint32_t id = 0; id < intern_count(&analysis->profile.frames); id++) {
        all.items[naming->frames[id].function].key += weights[id].period;
        all.items[naming->frames[id].function].value = naming->frames[id].function;
    }
    qsort_r(all.items, all.count, sizeof(*all.items), compare_functions, naming);
    const struct keyed *fallback = NULL;
    for (const struct keyed *entry = all.items; entry < all.items + all.count && entry->key;
         entry++) {
        const struct function *function = &naming->functions.items[entry->value];
        const char *name = name_of_function(naming, function);
        bool has_code = function->quality != NAME_NONE &&
                        object_is_elf(&analysis->machine.objects.items[function->object]);
        fallback = fallback ? fallback : entry;
        if (symbol ? !strcmp(name, symbol) : has_code && !chosen->count)
            vec_push(chosen, *entry);
        else if (symbol)
            vec_push(&others, must_strdup(name));
    }
    if (!symbol && !chosen->count && fallback)
        vec_push(chosen, *fallback);
    if (chosen->count)
        return NULL;
    print_warnings(&analysis->recording.warnings);
    if (!symbol)
        return error_new("there is no sample to annotate");
    return error_suggest(error_new("no sample is in a function '%s'", symbol), symbol, &others,
                         "'dotperf report --no-children' lists those that have some; for an "
                         "inlined one, name its caller");
}

static void print_function(struct analysis *analysis, const struct weight *weights, uint32_t id,
                           struct annotation_request request, struct output *output)
{
    const struct function *function = &analysis->naming.functions.items[id];
    request.object = &analysis->machine.objects.items[function->object];
    request.name = name_of_function(&analysis->naming, function);
    for (uint32_t frame = 0; frame < intern_count(&analysis->profile.frames); frame++)
        if (analysis->naming.frames[frame].function == id && weights[frame].samples)
            vec_push(&request.spots,
                     (struct hot_spot){frame_of(&analysis->profile.frames, frame).offset,
                                       analysis->naming.frames[frame].offset, weights[frame]});
    annotation_print(&request, output);
    vec_deinit(&request.spots);
}

struct error *command_annotate(int argc, char **argv)
{
    struct annotate_options options = {0};
    const struct command_line line = {
        .command = "dotperf annotate",
        .operands = "[SYMBOL]",
        .description =
            "Shows a function's source lines and instructions, with their shares of its samples.\n"
            "Without a symbol, it takes the hottest function whose code is in a file.",
        .examples = "  dotperf annotate\n"
                    "  dotperf annotate 'Parser::next_token' --dsos libparse.so -M intel\n",
    };
    AUTO(reading_deinit) struct reading reading = {0};
    TRY(reading_parse(&reading, line, (struct option_group){"Annotate", specs, &options}, argc,
                      argv));
    if (reading.is_done)
        return NULL;
    if (reading.operands[0] && (options.symbol || reading.operands[1]))
        return error_usage("give one symbol, in quotes if it has spaces");
    options.view.hides_source = options.source == CHOICE_NO;
    struct analysis *analysis = &reading.analysis;
    TRY(reading_open(&reading));
    TRY(analysis_run(analysis, 0));
    AUTO_FREE bool *is_included = analysis_choose_events(analysis);
    AUTO_FREE struct weight *weights =
        must_calloc(intern_count(&analysis->profile.frames), sizeof(*weights));
    weigh_frames(analysis, is_included, weights);
    AUTO(keyed_vec_deinit) keyed_vec chosen = {0};
    TRY(choose_functions(analysis, weights, options.symbol ? options.symbol : reading.operands[0],
                         &chosen));

    struct annotation_request request = {.locator = &analysis->locator, .options = options.view};
    for (size_t i = analysis->recording.events.count; i--;) {
        request.event = is_included[i] ? analysis->recording.events.items[i].name : request.event;
        request.event_period += is_included[i] ? analysis->tally.events.items[i].period : 0;
    }
    struct output *output = reading_output(&reading);
    VEC_EACH (entry, &chosen)
        print_function(analysis, weights, (uint32_t)entry->value, request, output);
    return output_close(output);
}
