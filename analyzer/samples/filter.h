/* Which samples a command is about. A zeroed filter passes all of them. */
#pragma once

#include "common/idset.h"
#include "format/event.h"

struct time_range {
    uint64_t from_ns, to_ns;         /* both included */
    double from_percent, to_percent; /* of the recording; filter_bind_times() applies them */
    bool is_relative;
};

enum pattern_kind { PATTERN_FOCUS, PATTERN_IGNORE, PATTERN_HIDE, PATTERN_SHOW, PATTERN_KINDS };

struct filter {
    struct idset pids, tids, cpus;
    string_vec comms, events;
    string_vec dsos, symbols; /* of the sampled instruction; they apply once frames have names */
    string_vec patterns[PATTERN_KINDS]; /* of any frame; frame_filter.h applies them */
    VEC(struct time_range) times;
    uint64_t earliest_ns, end_ns; /* from filter_narrow_times(); an end of 0 is none */
    bool clips;                   /* intervals are cut to `times`, and not chosen by their starts */

    bool *passes_event; /* by event, from filter_bind_events(); NULL passes all */
};

/* Adds "START,STOP" in seconds, "10%/2" or "10%-30%"; several may be given. Takes a filter. */
MUST_CHECK struct error *filter_parse_time(void *filter, const char *text);
bool filter_has_relative_times(const struct filter *filter);
/* Keeps only times from `begin_ns` and before `end_ns`. Shares are then of those. */
void filter_narrow_times(struct filter *filter, uint64_t begin_ns, uint64_t end_ns);
void filter_bind_times(struct filter *filter, uint64_t first_ns, uint64_t last_ns);
MUST_CHECK struct error *filter_bind_events(struct filter *filter, const struct event_list *events);
/* Into a zeroed one, before anything is bound. */
void filter_copy(struct filter *copy, const struct filter *filter);
bool filter_is_empty(const struct filter *filter);
void filter_deinit(struct filter *filter);

/* Whether a list is empty or has the name. */
bool filter_admits(const string_vec *names, const char *name);
bool filter_passes_task(const struct filter *filter, int32_t pid, int32_t tid, const char *comm);

static inline bool filter_chooses_by_frames(const struct filter *filter)
{
    return filter->patterns[PATTERN_FOCUS].count || filter->patterns[PATTERN_IGNORE].count;
}

static inline bool filter_hides_frames(const struct filter *filter)
{
    return filter->patterns[PATTERN_HIDE].count || filter->patterns[PATTERN_SHOW].count;
}

static inline bool filter_has_patterns(const struct filter *filter)
{
    return filter_chooses_by_frames(filter) || filter_hides_frames(filter);
}

static inline bool filter_passes_event(const struct filter *filter, size_t event)
{
    return !filter->passes_event || filter->passes_event[event];
}

static inline bool filter_passes_cpu(const struct filter *filter, int32_t cpu)
{
    return !filter->cpus.count || idset_has(&filter->cpus, cpu);
}

static inline bool filter_overlaps_time(const struct filter *filter, uint64_t first_ns,
                                        uint64_t last_ns)
{
    for (size_t i = 0; i < filter->times.count; i++)
        if (last_ns >= filter->times.items[i].from_ns && first_ns <= filter->times.items[i].to_ns)
            return true;
    return !filter->times.count;
}

static inline bool filter_passes_time(const struct filter *filter, uint64_t time_ns)
{
    return filter_overlaps_time(filter, time_ns, time_ns);
}
