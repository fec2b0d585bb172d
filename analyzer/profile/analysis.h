/* The path that every reading command takes: open, build the model, scan, name, and judge. */
#pragma once

#include "analyzer/profile/resolver.h"
#include "analyzer/profile/scan.h"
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

/* Samples that passed the filters, by where the sampled instruction was. */
struct object_tally {
    uint64_t samples;
    uint64_t unnamed; /* [unknown] or [object+0x...] */
};

struct tally {
    uint64_t samples, unnamed, uncertain;
    uint64_t stacks, truncated, broken; /* `stacks` and `broken` need DETAIL_CALLERS */
    VEC(struct weight) events;
    VEC(bool) lists_event;
    VEC(struct object_tally) objects;
};

struct loss {
    uint64_t samples, sideband, switches;
    uint64_t skipped; /* by the kernel, although the ring had room */
    bool is_exact;    /* otherwise `samples` is a lower bound */
};

struct analysis {
    struct read_options *options;
    size_t threads;
    struct recording recording;
    struct machine machine;
    struct locator locator;
    struct jit jit;
    struct resolver_setup resolver_setup;
    struct profile profile;
    struct naming naming;
    VEC(struct kept_names) kept_names; /* by object; only for a live recording */
    bool *passes_function;             /* by function: the --dsos and --symbols filters */
    u32_vec cores_per_socket;          /* by input; 0 until a sort key needs it */
    VEC(struct features) absorbed;     /* of the inputs after the first */
    struct tally tally;
    struct loss loss;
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
    selected->task = resolve_task(resolver, &sample->origin);
    if (!task_passes(filter, selected->task, &sample->origin))
        return false;
    selected->leaf = resolve_leaf(resolver, selected->task, sample);
    return selected->leaf == NO_ID || (!filter->dsos.count && !filter->symbols.count) ||
           analysis->passes_function[analysis->naming.frames[selected->leaf].function];
}

/* Fills in `tally`. */
void tally_stacks(struct analysis *analysis, bool has_callers);
/* Adds the warnings about loss, throttling and missing names, and sets `loss`. */
void judge_trust(struct analysis *analysis);
/* Adds the warning about samples without a source line. It needs DETAIL_LINES. */
void judge_lines(struct analysis *analysis);
