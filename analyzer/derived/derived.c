/* Chooses the events to derive, and runs the passes. */
#include "analyzer/derived/deriving.h"

#include "common/text.h"

#define SCHEDULE_KINDS                                                  \
    (INTERVAL_BIT(INTERVAL_OFF_CPU) | INTERVAL_BIT(INTERVAL_RUNNABLE) | \
     INTERVAL_BIT(INTERVAL_WALL) | INTERVAL_BIT(INTERVAL_PATH))

/* The events that a kind needs. The first gives the stacks. */
static const struct ingredients {
    enum role start, end;
    const char *option;
    bool is_only_by_name;
} recipes[INTERVAL_KINDS] = {
    [INTERVAL_OFF_CPU] = {ROLE_SWITCH, ROLE_SWITCH, "--sched or --off-cpu", false},
    [INTERVAL_RUNNABLE] = {ROLE_SWITCH, ROLE_WAKING, "--sched, as root", false},
    [INTERVAL_WALL] = {ROLE_SWITCH, ROLE_SWITCH, "--sched or --off-cpu", true},
    [INTERVAL_PATH] = {ROLE_SWITCH, ROLE_WAKING, "--sched, as root", true},
    [INTERVAL_SYSCALL] = {ROLE_SYSCALL_ENTRY, ROLE_SYSCALL_EXIT, "--syscalls", false},
    [INTERVAL_LOCK] = {ROLE_LOCK_BEGIN, ROLE_LOCK_END, "--locks", false},
    [INTERVAL_BLOCK_IO] = {ROLE_IO_ISSUE, ROLE_IO_COMPLETE, "--block-io", false},
    [INTERVAL_RUN] = {ROLE_SWITCH, ROLE_SWITCH, "--sched, as root", true},
    [INTERVAL_STATE] = {ROLE_SWITCH, ROLE_SWITCH, "--sched or --off-cpu", true},
    [INTERVAL_STEP] = {ROLE_SWITCH, ROLE_WAKING, "--sched, as root", true},
};

static bool has_role(const struct deriving *deriving, enum role role)
{
    const struct sources *sources = &deriving->sources;
    return sources_have(sources, role) ||
           (role == ROLE_WAKING && sources_have(sources, ROLE_WAKEUP));
}

static bool is_possible(const struct deriving *deriving, enum interval_kind kind)
{
    const struct ingredients *recipe = &recipes[kind];
    if (deriving->has_switch_records && recipe->start == ROLE_SWITCH)
        return kind == INTERVAL_OFF_CPU || kind == INTERVAL_WALL || kind == INTERVAL_STATE;
    return has_role(deriving, recipe->start) && has_role(deriving, recipe->end);
}

static bool has_stacks(const struct deriving *deriving, uint32_t event)
{
    return event != NO_ID && attr_has_stacks(&deriving->recording->events.items[event].attr);
}

static uint32_t model_of(const struct deriving *deriving, enum interval_kind kind)
{
    const uint32_t *event_of = deriving->sources.event_of;
    uint32_t start = event_of[recipes[kind].start];
    if (recipes[kind].start != ROLE_SWITCH)
        return start;
    if (event_of[ROLE_SWITCH_STACK] != NO_ID)
        return event_of[ROLE_SWITCH_STACK];
    bool shows_runs = kind == INTERVAL_WALL || kind == INTERVAL_PATH;
    return shows_runs && !has_stacks(deriving, start) &&
                   has_stacks(deriving, event_of[ROLE_CPU_SAMPLE])
               ? event_of[ROLE_CPU_SAMPLE]
               : start;
}

static bool has_event(const struct recording *recording, const char *name)
{
    VEC_EACH (event, &recording->events)
        if (!strcmp(event->name, name))
            return true;
    return false;
}

/* For the critical path, --tid is no filter, and would stop being one for the other events. */
static bool is_in_overview(const struct deriving *deriving, enum interval_kind kind)
{
    const struct filter *filter = &deriving->session->options->filter;
    uint32_t start = deriving->sources.event_of[recipes[kind].start];
    return deriving->request.is_overview && !filter->events.count &&
           (deriving->has_switch_records || deriving->recording->events.items[start].source_of) &&
           (kind != INTERVAL_PATH || !filter->tids.count);
}

static struct error *declare_kind(struct deriving *deriving, enum interval_kind kind)
{
    const struct recording *recording = deriving->recording;
    const struct derive_request *request = &deriving->request;
    const string_vec *named = &deriving->session->options->filter.events;
    const struct ingredients *recipe = &recipes[kind];
    const char *name = interval_event_name(kind);
    bool is_declared = name && (deriving->event_of[kind] != NO_ID || has_event(recording, name)),
         is_named = name && !is_declared && named->count && filter_admits(named, name);
    if (!is_possible(deriving, kind) && request->is_overview)
        deriving->request.heard_kinds &= ~INTERVAL_BIT(kind);
    if (!is_possible(deriving, kind))
        return is_named || (request->heard_kinds & INTERVAL_BIT(kind))
                   ? error_as(ERROR_NOT_FOUND,
                              error_new("the recording lacks the events that %s is made from; "
                                        "record with %s",
                                        name ? name : "this view", recipe->option))
                   : NULL;
    if (!name || is_declared || request->adds_no_events)
        return NULL;
    uint32_t start = deriving->sources.event_of[recipe->start];
    if (is_named ||
        (recipe->is_only_by_name ? is_in_overview(deriving, kind)
                                 : request->finds_more || recording->events.items[start].source_of))
        deriving->event_of[kind] =
            writer_add_event(&deriving->writer, kind, name, model_of(deriving, kind));
    return NULL;
}

static void declare_calls(struct deriving *deriving)
{
    const struct event_list *events = &deriving->recording->events;
    struct source *sources = deriving->sources.of_event.items;
    for (uint32_t entry = 0; entry < deriving->sources.of_event.count; entry++) {
        const char *name = events->items[entry].source_of;
        if (sources[entry].role != ROLE_CALL_ENTRY)
            continue;
        uint32_t derived = writer_add_event(&deriving->writer, INTERVAL_CALL, name, entry);
        for (size_t end = 0; end < deriving->sources.of_event.count; end++)
            if (event_is_source_of(&events->items[end], name))
                sources[end].derived = derived;
    }
}

static uint32_t declared_kinds(const struct deriving *deriving)
{
    uint32_t kinds = 0;
    for (enum interval_kind kind = 0; kind < INTERVAL_KINDS; kind++)
        kinds |= deriving->event_of[kind] != NO_ID ? INTERVAL_BIT(kind) : 0;
    return kinds;
}

static void declare_leaves(struct deriving *deriving)
{
    uint32_t kinds = declared_kinds(deriving);
    if (kinds & SCHEDULE_KINDS)
        writer_add_states(&deriving->writer,
                          kinds == INTERVAL_BIT(INTERVAL_OFF_CPU) ? STATE_RUNNABLE : THREAD_STATES);
    VEC_EACH (wait, &deriving->found_waits)
        VEC_EACH (function, &wait->kernel_frames)
            writer_add_leaf(&deriving->writer, *function);
    if (!(kinds & INTERVAL_BIT(INTERVAL_SYSCALL)))
        return;
    writer_add_leaf(&deriving->writer, OTHER_SYSCALL);
    syscall_names_list(&deriving->syscall_names);
    VEC_EACH (known, &deriving->syscall_names.known) {
        if (text_starts_with((*known)->name, UNLISTED_PREFIX))
            continue;
        AUTO_FREE char *leaf = must_asprintf("[%s]", (*known)->name);
        (*known)->leaf = writer_add_leaf(&deriving->writer, leaf);
    }
}

static bool may_have_sources(const struct recording *recording)
{
    return (recording->tracing.formats.count || recording->features.has_off_cpu) &&
           !recording->is_live;
}

static void hide_sources(struct deriving *deriving)
{
    VEC_EACH (event, &deriving->recording->events)
        event->is_hidden =
            event->source_of && !(deriving->request.keeps_sources && event->tracepoint);
}

struct error *derived_declare(struct session *session, const struct derive_request *request,
                              struct deriving **owner)
{
    struct recording *recording = &session->recording;
    struct deriving *deriving = *owner = must_malloc(sizeof(*deriving));
    *deriving = (struct deriving){.session = session,
                                  .recording = recording,
                                  .request = *request,
                                  .writer.recording = recording};
    memset(deriving->event_of, 0xff, sizeof(deriving->event_of));
    memset(deriving->sources.event_of, 0xff, sizeof(deriving->sources.event_of));
    if (may_have_sources(recording) && recording->layouts[0].swapped) {
        if (recording->features.has_off_cpu) {
            vec_last(&recording->events)->is_hidden = true;
            warn(&recording->warnings, "off-cpu-unreadable",
                 "off-cpu is left out; read it on a machine of the byte order that recorded it");
        }
    } else if (may_have_sources(recording)) {
        syscall_names_init(&deriving->syscall_names, recording->features.arch);
        found_waits_load(deriving);
        deriving->has_switch_records = recording->features.has_off_cpu;
        if (deriving->has_switch_records) {
            deriving->event_of[INTERVAL_OFF_CPU] = (uint32_t)recording->events.count - 1;
            writer_replace_switches(&deriving->writer);
        }
        sources_find(&deriving->sources, recording);
        hide_sources(deriving);
    }
    for (enum interval_kind kind = 0; kind < INTERVAL_KINDS; kind++)
        TRY(declare_kind(deriving, kind));
    if (!request->adds_no_events)
        declare_calls(deriving);
    declare_leaves(deriving);
    return NULL;
}

bool derived_are_wanted(struct deriving *deriving)
{
    const struct filter *filter = &deriving->session->filter;
    for (enum interval_kind kind = 0; kind < INTERVAL_KINDS; kind++) {
        uint32_t *event = &deriving->event_of[kind];
        /* Shares of a recording are of all its events. */
        bool is_needed = deriving->has_switch_records && filter_has_relative_times(filter);
        if (*event != NO_ID && (deriving->request.adds_no_events ||
                                (!filter_passes_event(filter, *event) && !is_needed)))
            *event = NO_ID;
    }
    deriving->wanted = declared_kinds(deriving) | deriving->request.heard_kinds;
    VEC_EACH (source, &deriving->sources.of_event) {
        bool is_call = source->role == ROLE_CALL_ENTRY || source->role == ROLE_CALL_EXIT;
        if (is_call && source->derived != NO_ID && filter_passes_event(filter, source->derived))
            deriving->wanted |= INTERVAL_BIT(INTERVAL_CALL);
        else if (is_call)
            source->role = ROLE_NONE;
    }
    return deriving->wanted;
}

/* Which threads are on the path is known only at its end, so it takes a pass of its own. */
static struct error *find_path(struct deriving *deriving, const slice_vec *slices)
{
    uint32_t wanted = deriving->wanted;
    TRY(path_take_filter(deriving));
    deriving->wanted = 0;
    deriving->path.is_searched = true;
    TRY(pass_run(deriving, slices));
    deriving->wanted = wanted;
    deriving->path.is_searched = false;
    struct error *error = path_search(deriving);
    if (!error || !deriving->request.is_overview || deriving->session->filter.events.count)
        return error;
    error_free(error);
    deriving->wanted &= ~(INTERVAL_BIT(INTERVAL_PATH) | INTERVAL_BIT(INTERVAL_STEP));
    return NULL;
}

struct error *derived_add(struct deriving *deriving, const struct survey *survey)
{
    TRY(prelude_read(deriving, survey));
    if (wants(deriving, INTERVAL_PATH))
        TRY(find_path(deriving, survey->slices));
    TRY(pass_run(deriving, survey->slices));
    if (wants(deriving, INTERVAL_PATH))
        path_finish(deriving);
    warn_of_doubts(deriving);
    return writer_finish(&deriving->writer);
}

void derived_destroy(struct deriving **owner)
{
    struct deriving *deriving = *owner;
    if (!deriving)
        return;
    sources_deinit(&deriving->sources);
    writer_deinit(&deriving->writer);
    syscall_names_deinit(&deriving->syscall_names);
    vec_deinit(&deriving->losses);
    map64_deinit(&deriving->first_local_ids);
    VEC_EACH (wait, &deriving->found_waits)
        found_wait_deinit(wait);
    vec_deinit(&deriving->found_waits);
    threads_deinit(&deriving->threads);
    map64_deinit(&deriving->syscall_at);
    vec_deinit(&deriving->syscalls_in_stacks);
    buf_deinit(&deriving->found_stack);
    path_deinit(&deriving->path);
    open_table_deinit(&deriving->locks);
    open_table_deinit(&deriving->requests);
    open_table_deinit(&deriving->calls);
    free(deriving);
}
