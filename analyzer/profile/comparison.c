#include "analyzer/profile/comparison.h"

#include <math.h>

#include "analyzer/symbols/demangle.h"
#include "common/sort.h"
#include "common/text.h"

enum { OLD = 1 << 0, NEW = 1 << 1, COMM_BYTES = 15 };

static double ratio(double part, double whole)
{
    return whole > 0 ? part / whole : 0;
}

/* Counts of samples are Poisson's. A side without any might have had one, of the other's period. */
static double variance_of(struct weight weight, struct weight total)
{
    double period = weight.samples ? ratio((double)weight.period, (double)weight.samples)
                                   : ratio((double)total.period, (double)total.samples);
    return period * period * (double)max_u64(weight.samples, 1);
}

struct change_in_cost compare_costs(struct cost_pair pair, struct cost_pair totals, bool normalizes,
                                    bool is_exact)
{
    double old_scale = ratio(100, (double)totals.old.period);
    double new_scale = normalizes ? ratio(100, (double)totals.new.period) : old_scale;
    double percent = (double)pair.new.period *new_scale - (double)pair.old.period *old_scale;
    double variance = variance_of(pair.old, totals.old) * old_scale * old_scale +
                      variance_of(pair.new, totals.new) * new_scale * new_scale;
    double noise = is_exact ? 0 : 3 * sqrt(variance);
    return (struct change_in_cost){percent, noise, fabs(percent) <= noise + 1e-9};
}

/* Which of OLD and NEW has each function, and each event. */
static void find_sides(const struct profile *profile, uint32_t old_input, uint8_t *of_function,
                       uint8_t *of_event)
{
    for (uint32_t id = 0; id < frames_count(&profile->frames); id++)
        of_function[profile->naming.frames[id].function] |=
            frame_of(&profile->frames, id).flags / FRAME_INPUT == old_input ? OLD : NEW;
    for (uint32_t id = 0; id < (uint32_t)profile->contexts.count; id++) {
        struct context context = context_of(profile, id);
        of_event[context.event] |= context.input == old_input ? OLD : NEW;
    }
}

/* A file that only the old side has is the one that only the new has with most of its functions. */
static void match_renamed(const struct profile *profile, const uint8_t *sides, uint32_t *object_of)
{
    const struct naming *naming = &profile->naming;
    size_t count = profile->objects.count;
    AUTO_FREE uint8_t *object_sides = must_calloc(count, 1);
    AUTO_FREE uint32_t *named = must_calloc(count, sizeof(uint32_t)),
                       *best = must_calloc(count, sizeof(uint32_t));
    AUTO(map64_deinit) struct map64 homes = {0}, votes = {0};
    for (size_t id = 0; id < naming->functions.count; id++)
        object_sides[object_of[naming->functions.items[id].object]] |= sides[id];
    keyed_vec pairs = {0};
    for (size_t id = 0; id < naming->functions.count; id++) {
        const struct function *function = &naming->functions.items[id];
        uint32_t object = object_of[function->object];
        if (!sides[id] || function->quality != NAME_GOOD ||
            profile->objects.items[object].key.kind != OBJECT_FILE)
            continue;
        named[object]++;
        if (object_sides[object] == NEW && object < map64_get(&homes, function->name))
            map64_set(&homes, function->name, object);
        else if (object_sides[object] == OLD)
            vec_push(&pairs, (struct keyed){object, function->name});
    }
    VEC_EACH (pair, &pairs) {
        pair->value = map64_get(&homes, pair->value);
        uint64_t key = pair->key << 32 | pair->value;
        map64_set(&votes, key, map64_get(&votes, key) + (map64_get(&votes, key) == NO_ID ? 2 : 1));
    }
    VEC_EACH (pair, &pairs) {
        uint32_t vote = map64_get(&votes, pair->key << 32 | pair->value), old = (uint32_t)pair->key;
        if (pair->value != NO_ID && 2 * (uint64_t)vote >= min_u64(named[old], named[pair->value]) &&
            (vote > best[old] || (vote == best[old] && pair->value < object_of[old]))) {
            best[old] = vote;
            object_of[old] = (uint32_t)pair->value;
        }
    }
    for (size_t id = 0; id < count; id++)
        object_of[id] = object_of[object_of[id]];
    vec_deinit(&pairs);
}

/* A program's threads are named after its file, so they follow it. */
static void rename_threads(struct profile *profile, const uint32_t *object_of)
{
    const struct objects *objects = &profile->objects;
    struct intern *names = &profile->naming.strings;
    AUTO(map64_deinit) struct map64 renamed = {0};
    for (size_t id = 0; id < objects->count; id++) {
        const char *old = objects->items[id].name, *new = objects->items[object_of[id]].name;
        if (strcmp(old, new) != 0)
            map64_set(&renamed, intern_bytes(names, old, strnlen(old, COMM_BYTES)),
                      intern_bytes(names, new, strnlen(new, COMM_BYTES)));
    }
    VEC_EACH (context, &profile->contexts)
        if (map64_get(&renamed, context->comm) != NO_ID)
            context->comm = map64_get(&renamed, context->comm);
}

static void match_names(struct profile *profile, const uint8_t *sides)
{
    struct naming *naming = &profile->naming;
    const struct objects *objects = &profile->objects;
    AUTO_FREE uint32_t *object_of = must_calloc(objects->count, sizeof(uint32_t)),
                       *first_of = must_calloc(objects->count, sizeof(uint32_t));
    AUTO(intern_deinit) struct intern names = {0};
    for (uint32_t id = 0; id < objects->count; id++) {
        uint32_t known = intern_count(&names),
                 name = intern_string(&names, objects->items[id].name);
        first_of[name] = name == known ? id : first_of[name];
        object_of[id] = id <= OBJECT_JIT ? id : first_of[name];
    }
    VEC_EACH (function, &naming->functions) {
        const char *name = name_of_function(naming, function);
        AUTO_FREE char *stable = must_strndup(name, stable_name_length(name));
        function->name = intern_string(&naming->strings, stable);
    }
    match_renamed(profile, sides, object_of);
    VEC_EACH (function, &naming->functions) {
        function->object = object_of[function->object];
        AUTO_FREE char *whole = function->quality == NAME_STRIPPED
                                    ? must_asprintf("[%s]", objects->items[function->object].name)
                                    : NULL;
        function->name = whole ? intern_string(&naming->strings, whole) : function->name;
    }
    rename_threads(profile, object_of);
}

struct error *comparison_prepare(struct profile *profile, uint32_t old_input, bool *is_included)
{
    const struct event_list *events = &profile->events;
    AUTO_FREE uint8_t *sides = must_calloc(profile->naming.functions.count, 1),
                      *event_sides = must_calloc(events->count, 1);
    find_sides(profile, old_input, sides, event_sides);
    AUTO(buf_deinit) struct buf lonely = {0};
    bool has_any = false;
    for (size_t i = 0; i < events->count; i++) {
        if (event_sides[i] == OLD || event_sides[i] == NEW)
            buf_printf(&lonely, "%sonly the %s has samples of %s", lonely.size ? ", " : "",
                       event_sides[i] == OLD ? "old" : "new", events->items[i].name);
        is_included[i] &= event_sides[i] == (OLD | NEW);
        has_any |= is_included[i];
    }
    if (!has_any)
        return error_new(
            "there is nothing to compare: %s; record both with the same -e, and check the filters",
            lonely.size ? buf_string(&lonely) : "neither has samples");
    if (lonely.size)
        warn(&profile->warnings, "events-left-out", "not compared: %s", buf_string(&lonely));
    match_names(profile, sides);
    return NULL;
}

static int compare_rows(const void *a, const void *b, void *argument)
{
    const struct rows *rows = argument;
    const struct compared_row *left = a, *right = b;
    double difference = fabs(right->change.percent) - fabs(left->change.percent);
    int order = (difference > 0) - (difference < 0);
    for (size_t i = 0; !order && i + 1 < rows->options->order.count; i++)
        order = sort_key_compare(rows->profile, &rows->options->order.keys[i],
                                 row_value(rows, left->row, i), row_value(rows, right->row, i));
    return order;
}

static void compare_event(struct comparison *comparison, uint32_t event,
                          struct compared_event *result)
{
    struct rows *rows = &comparison->rows;
    size_t input = comparison->options.order.count - 1;
    AUTO(intern_deinit) struct intern numbers = {0};
    VEC_EACH (each, &rows->shown) {
        const struct row *row = *each;
        if (row->event != event)
            continue;
        uint32_t values[MAX_SORT_KEYS];
        for (size_t i = 0; i < input; i++)
            values[i] = row_value(rows, row, i);
        uint32_t number = intern_add(&numbers, values, input);
        vec_extend(&result->rows, (size_t)number + 1);
        struct compared_row *compared = &result->rows.items[number];
        bool is_new = row_value(rows, row, input);
        compared->row = row;
        weight_add(is_new ? &compared->costs.new : &compared->costs.old,
                   comparison->options.with_children ? row->children : row->self);
        weight_add(is_new ? &result->totals.new : &result->totals.old, row->self);
    }
    bool is_exact = event_is_exhaustive(result->event);
    result->change = compare_costs(result->totals, result->totals, false, is_exact);
    VEC_EACH (row, &result->rows)
        row->change = compare_costs(row->costs, result->totals, comparison->normalizes, is_exact);
    if (result->rows.count)
        qsort_r(result->rows.items, result->rows.count, sizeof(*result->rows.items), compare_rows,
                rows);
}

struct error *comparison_build(struct comparison *comparison, const struct profile *profile,
                               const bool *is_included)
{
    const struct event_list *events = &profile->events;
    comparison->options.order.keys[comparison->options.order.count++] = input_key;
    rows_build(&comparison->rows, profile, &comparison->options);
    for (uint32_t event = 0; event < events->count; event++) {
        if (!is_included[event])
            continue;
        vec_push(&comparison->events, (struct compared_event){.event = &events->items[event]});
        compare_event(comparison, event, vec_last(&comparison->events));
        const struct cost_pair *totals = &vec_last(&comparison->events)->totals;
        if (!totals->old.samples || !totals->new.samples)
            return error_new("no sample of %s in the %s recording passes the filters; widen them",
                             events->items[event].name, totals->old.samples ? "new" : "old");
    }
    return NULL;
}

void comparison_deinit(struct comparison *comparison)
{
    VEC_EACH (event, &comparison->events)
        vec_deinit(&event->rows);
    vec_deinit(&comparison->events);
    rows_deinit(&comparison->rows);
}
