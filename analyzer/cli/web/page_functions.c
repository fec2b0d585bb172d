#include "analyzer/cli/web/page_functions.h"

#include "analyzer/cli/views/annotation.h"
#include "analyzer/profile/callers.h"
#include "common/sort.h"
#include "common/text.h"

/* Each listing reads its file's symbols and lines again, so they are few. */
enum { MAX_LISTINGS = 10, MAX_LISTING_BYTES = 60000, MAX_WAITS = 5 };
enum { SHORT_LISTING_LINES = 300, CONTEXT_LINES = 8 };
#define LEAST_LISTED_PERCENT 1.0

/* A function's number, or NO_ID for a stack that does not count. */
typedef uint32_t (*function_picker)(void *context, const uint32_t *frames, size_t depth);

/* All functions, as values. The keys are their periods in the first input, inverted. */
static keyed_vec rank_functions(const struct profile *profile, uint32_t event, function_picker pick,
                                void *context)
{
    keyed_vec ranks = {0};
    for (size_t i = 0; i <= profile->naming.functions.count; i++)
        vec_push(&ranks, (struct keyed){UINT64_MAX, i});
    VEC_EACH (part, &profile->parts) {
        for (uint32_t id = 0; id < part->weights.count; id++) {
            const uint32_t *words = intern_key(&part->table, id);
            struct context own = context_of(profile, words[STACK_CONTEXT]);
            if (own.event != event || own.input || !profile_passes(profile, words))
                continue;
            uint32_t function =
                pick(context, words + STACK_LEAF, intern_length(&part->table, id) - STACK_LEAF);
            if (function != NO_ID)
                ranks.items[function].key -= part->weights.items[id].period;
        }
    }
    return ranks;
}

static const char *name_or_none(const struct naming *naming, uint64_t function)
{
    return function < naming->functions.count
               ? name_of_function(naming, &naming->functions.items[function])
               : "";
}

/* Functions' numbers depend on who scanned what, so a tie goes by name. */
static int compare_ranks(const void *a, const void *b, void *argument)
{
    const struct naming *naming = argument;
    const struct keyed *left = a, *right = b;
    int order = compare_u64(left->key, right->key);
    if (order || left->key == UINT64_MAX)
        return order;
    order = strcmp(name_or_none(naming, left->value), name_or_none(naming, right->value));
    return order || max_u64(left->value, right->value) == naming->functions.count
               ? order
               : compare_u64(naming->functions.items[left->value].object,
                             naming->functions.items[right->value].object);
}

static void keep_first(keyed_vec *ranks, const struct naming *naming, size_t most)
{
    if (ranks->count)
        qsort_r(ranks->items, ranks->count, sizeof(*ranks->items), compare_ranks, (void *)naming);
    ranks->count = min_u64(ranks->count, most);
    while (ranks->count && vec_last(ranks)->key == UINT64_MAX)
        ranks->count--;
}

static json_t *json_inert(const char *name)
{
    AUTO_FREE char *inert = text_inert(name);
    return json_string(inert);
}

static uint32_t pick_leaf_with_code(void *argument, const uint32_t *frames, size_t depth)
{
    (void)depth;
    const struct profile *profile = argument;
    const struct function *function = function_of_frame(&profile->naming, frames[0]);
    return function->quality != NAME_NONE &&
                   object_is_elf(&profile->objects.items[function->object])
               ? profile->naming.frames[frames[0]].function
               : NO_ID;
}

/* A heading, or a line that begins with a share. */
static bool is_notable(const char *line)
{
    return *line == '#' || line[strspn(line, " 0123456789.")] == '%';
}

/* Of a long listing, only what is near a sample stays. A number stands for so many other lines. */
static json_t *abridge(struct buf *text)
{
    VEC(const char *) lines = {0};
    for (char *rest = buf_string(text); rest && *rest;)
        vec_push(&lines, strsep(&rest, "\n"));
    json_t *kept = json_array();
    size_t bytes = 0, skipped = 0;
    for (size_t i = 0; i < lines.count; i++) {
        bool is_near = lines.count <= SHORT_LISTING_LINES;
        for (size_t n = i - min_u64(i, CONTEXT_LINES);
             !is_near && n < min_u64(lines.count, i + CONTEXT_LINES + 1); n++)
            is_near = is_notable(lines.items[n]);
        if (!is_near || (bytes += strlen(lines.items[i])) > MAX_LISTING_BYTES) {
            skipped++;
            continue;
        }
        if (skipped)
            json_array_append_new(kept, json_integer((json_int_t)skipped));
        json_array_append_new(kept, json_name(lines.items[i]));
        skipped = 0;
    }
    if (skipped)
        json_array_append_new(kept, json_integer((json_int_t)skipped));
    vec_deinit(&lines);
    return kept;
}

json_t *page_listings(const struct page_request *request)
{
    const struct profile *profile = request->profile;
    const struct weight *totals = profile->tally.events.items;
    json_t *listings = json_array();
    uint32_t event = 0;
    while (event < profile->events.count &&
           (!totals[event].samples || event_is_interval(&profile->events.items[event])))
        event++;
    if (event == profile->events.count || !request->annotates)
        return listings;
    AUTO_FREE bool *is_included = must_calloc(profile->events.count, sizeof(bool));
    is_included[event] = true;
    AUTO(keyed_vec_deinit)
    keyed_vec hottest = rank_functions(profile, event, pick_leaf_with_code, (void *)profile);
    keep_first(&hottest, &profile->naming, MAX_LISTINGS);
    VEC_EACH (rank, &hottest) {
        if (percent_of(~rank->key, totals[event].period) < LEAST_LISTED_PERCENT)
            break;
        const struct function *function = &profile->naming.functions.items[rank->value];
        struct output output = {0};
        annotation_print(&request->session->locator, profile, function, is_included,
                         (struct annotation_options){0}, &output);
        json_array_append_new(
            listings, json_pack("{so so so}", "name",
                                json_inert(name_of_function(&profile->naming, function)), "object",
                                json_inert(profile->objects.items[function->object].name), "lines",
                                abridge(&output.text)));
        buf_deinit(&output.text);
    }
    return listings;
}

/* A wait that no function of the program asked for gets the number after the last. */
static uint32_t pick_waiter(void *argument, const uint32_t *frames, size_t depth)
{
    struct callers *callers = argument;
    const struct naming *naming = &callers->profile->naming;
    const char *leaf = name_of_function(naming, function_of_frame(naming, frames[0]));
    if (strcmp(leaf, "[blocked]") != 0 && strcmp(leaf, "[already waiting]") != 0)
        return NO_ID;
    return (uint32_t)min_u64(callers_find(callers, frames, depth, false), naming->functions.count);
}

static uint32_t find_event(const struct profile *profile, const char *name)
{
    for (uint32_t event = 0; event < profile->events.count; event++)
        if (profile->tally.events.items[event].samples &&
            !strcmp(profile->events.items[event].name, name))
            return event;
    return NO_ID;
}

json_t *page_waits(const struct page_request *request)
{
    const struct profile *profile = request->profile;
    uint32_t event = find_event(profile, CRITICAL_PATH_EVENT);
    event = event == NO_ID ? find_event(profile, "wall") : event;
    json_t *waits = json_array();
    if (event == NO_ID)
        return waits;
    AUTO(callers_deinit) struct callers callers = {.profile = profile};
    AUTO(keyed_vec_deinit)
    keyed_vec longest = rank_functions(profile, event, pick_waiter, &callers);
    keep_first(&longest, &profile->naming, MAX_WAITS);
    VEC_EACH (wait, &longest)
        json_array_append_new(waits,
                              json_pack("{si so sf}", "event", event, "name",
                                        json_inert(name_or_none(&profile->naming, wait->value)),
                                        "period", (double)~wait->key));
    return waits;
}
