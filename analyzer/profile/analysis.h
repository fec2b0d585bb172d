/* The path that every reading command takes: open, build the model, scan, name, and judge. */
#pragma once

#include "analyzer/profile/scan.h"
#include "analyzer/samples/resolver.h"
#include "analyzer/symbols/naming.h"
#include "common/options.h"

struct read_options {
    const char *input; /* NULL: the default */
    uint64_t threads;  /* 0: one for each CPU */
    struct symbol_options symbols;
    enum choice inlined;
    bool full_source_paths;
    struct filter filter;
};

/*
 * Some of the samples that passed the filters. Their weight follows their periods, scaled so that
 * each event weighs as much as it has samples.
 */
struct portion {
    uint64_t samples;
    double weight;
};

struct object_tally {
    uint64_t samples;       /* whose sampled instruction is in it */
    struct portion unnamed; /* of those: [unknown] or [object+0x...] */
    struct portion without_line;
    struct portion reached;  /* stacks with any frame in it */
    struct portion breaking; /* unwound stacks that break off in it */
};

/* What would have kept a stack from being cut. */
enum remedy {
    REMEDY_LONGER_CHAIN,
    REMEDY_LARGER_DUMP,
    REMEDY_DUMP,
    REMEDY_FRAME_POINTERS,
    REMEDIES
};

struct tally {
    struct portion all, uncertain, outside;
    uint64_t unnamed;
    struct portion cut[REMEDIES];
    /* These need DETAIL_CALLERS. A `doubtful` stack has no names to show whether it is whole. */
    struct portion stacks, broken_chains, broken_unwound, doubtful;
    VEC(struct weight) events;
    VEC(bool) lists_event;
    VEC(struct object_tally) objects;
};

static inline void portion_add(struct portion *total, struct portion more)
{
    total->samples += more.samples;
    total->weight += more.weight;
}

static inline double portion_percent(struct portion part, struct portion whole)
{
    return whole.weight > 0 ? 100 * part.weight / whole.weight : 0;
}

/* A stray sample or two is not worth a warning, unless there are hardly any others. */
static inline bool portion_is_notable(struct portion part, struct portion whole)
{
    return part.samples && portion_percent(part, whole) >= (part.samples < 5 ? 25 : 1);
}

struct stack_counts {
    uint64_t complete, truncated, unresolved;
};

struct stack_counts tally_stack_counts(const struct tally *tally);

struct loss {
    uint64_t samples, sideband, switches;
    uint64_t skipped; /* by the kernel, although the ring had room */
    bool is_exact;    /* otherwise `samples` is a lower bound */
};

/* The time in which the samples that pass the filters were being taken. */
struct covered_time {
    uint64_t wall_ns; /* its start, since the epoch; 0 if that is not known */
    uint64_t length_ns;
};

struct analysis {
    struct read_options *options;
    size_t threads;
    struct recording recording;
    struct machine machine;
    struct locator locator;
    struct jit jit;
    struct idle_code idle_code;
    struct resolver_setup resolver_setup;
    struct profile profile;
    struct naming naming;
    VEC(struct kept_names) kept_names; /* by object; only for a live recording */
    bool *passes_function;             /* by function: the --dsos and --symbols filters */
    u32_vec cores_per_socket;          /* by input; 0 until a sort key needs it */
    VEC(struct features) absorbed;     /* of the inputs after the first */
    struct tally tally;
    struct loss loss;
    struct covered_time covered;
};

/* Start with a zeroed analysis, and call analysis_deinit() even after a failure. */
MUST_CHECK struct error *analysis_open(struct analysis *analysis, struct read_options *options);
/* Builds the model of the machine from the sideband. */
MUST_CHECK struct error *analysis_model(struct analysis *analysis);
/* For a live recording: adds the latest sideband, and makes ready for another analysis_run(). */
MUST_CHECK struct error *analysis_extend(struct analysis *analysis);
/* Sets `passes_function`, again if functions were added. */
void analysis_filter_functions(struct analysis *analysis);
/* The first step of analysis_run(), for a command that needs no names. */
MUST_CHECK struct error *analysis_scan(struct analysis *analysis, uint32_t details);
/* `details` are enum scan_detail. Afterwards the recording's warnings are complete. */
MUST_CHECK struct error *analysis_run(struct analysis *analysis, uint32_t details);
void analysis_deinit(struct analysis *analysis);
void read_options_deinit(struct read_options *options);

/* Also if it has none, and --inline asks for the frames that debug information gives. */
bool analysis_has_stacks(const struct analysis *analysis);
uint64_t analysis_duration_ns(const struct analysis *analysis);
/* A context's thread name as a number in the naming's strings, which it may add to. */
uint32_t analysis_comm(struct analysis *analysis, const struct context *context);

/*
 * Replaces each frame of each stack by its functions, the inlined ones first; drops the stacks that
 * the filters refuse, and merges those that become equal. A second call does nothing.
 */
void analysis_regroup(struct analysis *analysis);

bool analysis_lists_event(const struct analysis *analysis, size_t event);
/*
 * Marks the events whose weights a view may add up: the first that has samples, or all that --event
 * names. It warns of those left out. The caller frees the result.
 */
bool *analysis_choose_events(struct analysis *analysis);

/*
 * Adds the stacks, names and warnings of another recording, and leaves it only fit to be closed.
 * Both must have been run with the same details. The samples of neither can be read again.
 */
void analysis_absorb(struct analysis *analysis, struct analysis *other);
const struct features *analysis_features(const struct analysis *analysis, uint32_t input);

/* For going over the samples again, as the merge does. It knows only the frames that have names. */
struct resolver *analysis_create_resolver(const struct analysis *analysis);

struct selected {
    uint32_t event, leaf;
    const struct task *task;
};

static inline bool task_passes(const struct filter *filter, const struct task *task,
                               const struct origin *origin)
{
    return task->passes_filter && filter_passes_cpu(filter, origin->cpu) &&
           filter_passes_time(filter, origin->time_ns);
}

/* Decodes a sample, and tells whether it passes all the filters. */
static ALWAYS_INLINE bool analysis_select(const struct analysis *analysis,
                                          struct resolver *resolver, const struct stream *stream,
                                          struct record record, struct sample *sample,
                                          struct selected *selected)
{
    const struct filter *filter = &analysis->options->filter;
    selected->event = recording_decode_sample(&analysis->recording, stream, record, sample);
    if (selected->event == NO_ID ||
        selected->event == recording_superseded_event(&analysis->recording, stream) ||
        !filter_passes_event(filter, selected->event))
        return false;
    selected->task = resolve_sampled_task(resolver, sample);
    if (!task_passes(filter, selected->task, &sample->origin))
        return false;
    selected->leaf = resolve_leaf(resolver, selected->task, sample);
    return selected->leaf == NO_ID || (!filter->dsos.count && !filter->symbols.count) ||
           analysis->passes_function[analysis->naming.frames[selected->leaf].function];
}

/* Fills in `tally`. */
void tally_stacks(struct analysis *analysis, uint32_t details);
/* Adds the warnings about loss, throttling, and missing names and stacks, and sets `loss`. */
void judge_trust(struct analysis *analysis, uint32_t details);
/* The parts of that which concern names and lines, and stacks. */
void judge_names(struct analysis *analysis, uint32_t details);
void judge_stacks(struct analysis *analysis);
