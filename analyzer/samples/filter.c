#include "analyzer/samples/filter.h"

#include "analyzer/input/core_kinds.h"
#include "common/suggest.h"
#include "common/text.h"
#include "common/units.h"

static bool parse_absolute(char *text, struct time_range *range)
{
    const char *from = strsep(&text, ",");
    *range = (struct time_range){.to_ns = UINT64_MAX};
    return (!*from || parse_seconds(from, &range->from_ns)) &&
           (!text || !*text || parse_seconds(text, &range->to_ns)) &&
           range->from_ns <= range->to_ns;
}

static bool parse_relative(char *text, struct time_range *range)
{
    bool is_span = strchr(text, '-');
    const char *first = strsep(&text, "-/");
    *range = (struct time_range){.is_relative = true};
    if (is_span)
        return parse_percent(first, &range->from_percent) && text &&
               parse_percent(text, &range->to_percent) && range->from_percent <= range->to_percent;
    double width;
    uint64_t nth = 1;
    if (!parse_percent(first, &width) || (text && !parse_decimal(text, &nth)) || !nth)
        return false;
    range->from_percent = width * (double)(nth - 1);
    range->to_percent = width * (double)nth;
    return range->from_percent < 100;
}

struct error *filter_parse_time(void *filter, const char *text)
{
    bool is_relative = strchr(text, '%'), is_valid = true;
    AUTO(string_vec_deinit) string_vec pieces = {0};
    text_split(text, is_relative ? ", " : " ", &pieces);
    VEC_EACH (piece, &pieces) {
        struct time_range range;
        is_valid &= is_relative ? parse_relative(*piece, &range) : parse_absolute(*piece, &range);
        vec_push(&((struct filter *)filter)->times, range);
    }
    if (is_valid && pieces.count)
        return NULL;
    return error_usage("'%s' is not a time range; write START,STOP in the seconds that 'script' "
                       "prints, or shares such as 10%%-30%% or 10%%/2",
                       text);
}

bool filter_has_relative_times(const struct filter *filter)
{
    VEC_EACH (range, &filter->times)
        if (range->is_relative)
            return true;
    return false;
}

void filter_narrow_times(struct filter *filter, uint64_t begin_ns, uint64_t end_ns)
{
    if (!filter->times.count)
        vec_push(&filter->times, (struct time_range){.to_ns = UINT64_MAX});
    size_t kept = 0;
    VEC_EACH (range, &filter->times) {
        range->from_ns = max_u64(range->from_ns, begin_ns);
        range->to_ns = min_u64(range->to_ns, end_ns - 1);
        if (begin_ns < end_ns && (range->is_relative || range->from_ns <= range->to_ns))
            filter->times.items[kept++] = *range;
    }
    /* No range at all would pass everything. */
    if (!kept)
        filter->times.items[kept++] = (struct time_range){UINT64_MAX, UINT64_MAX, 0, 0, false};
    filter->times.count = kept;
    filter->earliest_ns = begin_ns;
    filter->end_ns = end_ns;
}

void filter_bind_times(struct filter *filter, uint64_t first_ns, uint64_t last_ns)
{
    first_ns = max_u64(first_ns, filter->earliest_ns);
    last_ns = min_u64(last_ns, filter->end_ns - 1);
    double length_ns = (double)min_u64(last_ns - min_u64(first_ns, last_ns), INT64_MAX);
    VEC_EACH (range, &filter->times) {
        if (!range->is_relative)
            continue;

        range->from_ns = first_ns + (uint64_t)(length_ns * range->from_percent / 100);
        /* One less, so that neighbouring shares have no sample in common. */
        range->to_ns = range->to_percent >= 100
                           ? last_ns
                           : first_ns + (uint64_t)(length_ns * range->to_percent / 100) - 1;
    }
}

/* "cycles" also means "cycles:u" "cycles/period=9/" and "cpu_atom/cycles/", and "sched" all of
 * "sched:...". */
static bool names_event(const char *wanted, const char *name)
{
    const char *inner = strchr(name, '/');
    return (text_starts_with(name, wanted) && strchr(":/", name[strlen(wanted)])) ||
           (inner && names_event(wanted, inner + 1));
}

static bool names_event_or_twins(const char *wanted, const char *name)
{
    AUTO_FREE char *shared = twins_name(name);
    bool lacks_modifiers = shared && text_ends_with(wanted, "/") && text_starts_with(name, wanted);
    return names_event(wanted, name) || lacks_modifiers || (shared && names_event(wanted, shared));
}

static void pass_shown_events(struct filter *filter, const struct event_list *events)
{
    bool hides_any = false;
    VEC_EACH (event, events)
        hides_any |= event->is_hidden;
    filter->passes_event = hides_any ? must_calloc(events->count, sizeof(bool)) : NULL;
    for (size_t i = 0; hides_any && i < events->count; i++)
        filter->passes_event[i] = !events->items[i].is_hidden;
}

/* A part of a name means a hidden event only if it means no other. */
static bool pass_named_events(struct filter *filter, const struct event_list *events,
                              const char *wanted, bool is_exact)
{
    bool found = false;
    for (int is_hidden = 0; is_hidden < 2 && !found; is_hidden++) {
        for (size_t i = 0; i < events->count; i++) {
            const struct event *event = &events->items[i];
            if (event->is_hidden == is_hidden &&
                (is_exact ? !strcmp(wanted, event->name)
                          : names_event_or_twins(wanted, event->name)))
                found = filter->passes_event[i] = true;
        }
    }
    return found;
}

struct error *filter_bind_events(struct filter *filter, const struct event_list *events)
{
    free(filter->passes_event);
    if (!filter->events.count) {
        pass_shown_events(filter, events);
        return NULL;
    }
    filter->passes_event = must_calloc(events->count, sizeof(bool));
    AUTO(string_vec_deinit) string_vec known = {0};
    VEC_EACH (event, events)
        vec_push(&known, must_strdup(event->name));
    VEC_EACH (wanted, &filter->events) {
        if (!pass_named_events(filter, events, *wanted, filter_admits(&known, *wanted)))
            return error_suggest(
                error_as(ERROR_NOT_FOUND, error_new("the recording has no event '%s'", *wanted)),
                *wanted, &known, "'dotperf info' lists its events");
    }
    return NULL;
}

static void copy_ids(struct idset *copy, const struct idset *ids)
{
    VEC_EACH (id, ids)
        vec_push(copy, *id);
}

static void copy_names(string_vec *copy, const string_vec *names)
{
    VEC_EACH (name, names)
        vec_push(copy, must_strdup(*name));
}

void filter_copy(struct filter *copy, const struct filter *filter)
{
    copy_ids(&copy->pids, &filter->pids);
    copy_ids(&copy->tids, &filter->tids);
    copy_ids(&copy->cpus, &filter->cpus);
    copy_names(&copy->comms, &filter->comms);
    copy_names(&copy->events, &filter->events);
    copy_names(&copy->dsos, &filter->dsos);
    copy_names(&copy->symbols, &filter->symbols);
    for (size_t i = 0; i < PATTERN_KINDS; i++)
        copy_names(&copy->patterns[i], &filter->patterns[i]);
    VEC_EACH (range, &filter->times)
        vec_push(&copy->times, *range);
    copy->clips = filter->clips;
}

bool filter_is_empty(const struct filter *filter)
{
    return !(filter->pids.count || filter->tids.count || filter->cpus.count ||
             filter->comms.count || filter->events.count || filter->dsos.count ||
             filter->symbols.count || filter->times.count || filter_has_patterns(filter));
}

bool filter_admits(const string_vec *names, const char *name)
{
    VEC_EACH (listed, names)
        if (name && !strcmp(*listed, name))
            return true;
    return !names->count;
}

bool filter_passes_task(const struct filter *filter, int32_t pid, int32_t tid, const char *comm)
{
    return (!filter->pids.count || idset_has(&filter->pids, pid)) &&
           (!filter->tids.count || idset_has(&filter->tids, tid)) &&
           filter_admits(&filter->comms, comm);
}

void filter_deinit(struct filter *filter)
{
    idset_deinit(&filter->pids);
    idset_deinit(&filter->tids);
    idset_deinit(&filter->cpus);
    string_vec_deinit(&filter->comms);
    string_vec_deinit(&filter->events);
    string_vec_deinit(&filter->dsos);
    string_vec_deinit(&filter->symbols);
    for (size_t i = 0; i < PATTERN_KINDS; i++)
        string_vec_deinit(&filter->patterns[i]);
    vec_deinit(&filter->times);
    free(filter->passes_event);
    filter->passes_event = NULL;
}
