/*
 * A profile: the samples that passed the filters, counted by stack, with their names and with what
 * must be said of them. It owns all of that, so it outlives its session. Only the functions of
 * analyzer/profile that take one without `const` build it; after that it does not change, and any
 * number of threads may read it.
 */
#pragma once

#include "analyzer/profile/durations.h"
#include "analyzer/profile/tally.h"
#include "analyzer/profile/timeline.h"
#include "analyzer/samples/ordered.h"
#include "analyzer/samples/session.h"

/* What the scan must keep apart. Whatever is not asked for costs neither time nor memory. */
enum scan_detail {
    DETAIL_COMM = 1 << 0,
    DETAIL_PID = 1 << 1,
    DETAIL_TID = 1 << 2,
    DETAIL_CPU = 1 << 3,
    DETAIL_DATA = 1 << 4,
    DETAIL_CALLERS = 1 << 5, /* whole stacks */
    DETAIL_CALLER_FRAMES =
        1 << 6,             /* callers get frame numbers, but stacks keep only their objects */
    DETAIL_SLICES = 1 << 7, /* for the ordered cursor */
    DETAIL_SIDEBAND_SLICES = 1 << 8, /* of the snapshot and sideband too */
    DETAIL_LINES = 1 << 9,           /* these two are for the naming that follows */
    DETAIL_NO_INLINED = 1 << 10,
    DETAIL_PROCESS = 1 << 11,
    DETAIL_TIMELINE = 1 << 12,
    DETAIL_BRANCHES = 1 << 20,      /* they are counted in place of samples; it needs a keying */
    DETAIL_BRANCH_FRAMES = 1 << 21, /* their ends get frame numbers */
    DETAIL_STACK_NUMBERS = 1 << 13, /* it needs DETAIL_CALLERS and DETAIL_SLICES */
};

/* Who was running. What was not asked for is the same in all. */
struct context {
    uint32_t event;
    /* Names: the scan has the machine's numbers, or NO_ID; a profile has the naming's strings. */
    uint32_t comm, process; /* the second is that of its process's first thread */
    int32_t pid, tid, cpu;
    uint32_t core_kind;  /* in the naming's strings; the scan leaves it 0 */
    uint32_t input;      /* which of several recordings */
    uint32_t is_outside; /* of the recorder's PID namespace, and so not idle; always set */
    uint32_t cells;      /* in the profile's; in the scan, one more than that, or 0 */
};

/* These ignore the filter. */
struct scan_totals {
    uint64_t samples, undecodable, dumps;    /* the last: samples with registers and a stack dump */
    uint64_t derived;                        /* of the samples */
    uint64_t lost_in_records, lost_by_event; /* the sums of LOST and of LOST_SAMPLES */
    uint64_t first_ns, last_ns;              /* of samples */
};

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

/* One of the recordings that a profile is of. */
struct profile_input {
    char *name;
    uint32_t host;            /* in the naming's strings */
    struct features features; /* only the topology and the kernel's build-id */
    uint32_t cores_per_socket;
};

/* A zeroed one is empty. */
struct profile {
    /* From the scan. A stack's words are a context, a data frame or NO_ID, and frames. */
    uint32_t details;
    size_t threads;
    struct frames frames; /* they can be looked up only with DETAIL_SLICES */
    VEC(struct context) contexts;
    struct intern cells; /* runs of values of KEY_CELL keys, by slot; in the scan they are raw */
    stack_parts parts;
    VEC(struct durations) durations; /* by part; these two only if a keying asks */
    slow_interval_vec slowest;
    struct scan_totals totals;
    uint64_t throttled_ns; /* summed over CPUs and events */
    struct timeline timeline;
    slice_vec slices;

    /* What the numbers in those stand for. */
    VEC(struct profile_input) inputs;
    struct event_list events;
    struct objects objects;
    struct naming naming;
    bool *passes_function;            /* by function: the --dsos and --symbols filters */
    struct frame_filter frame_filter; /* the stacks have been through it already */
    struct stack_numbers stack_numbers;

    bool has_stacks, has_event_filter, is_complete;
    char *weight; /* what stands in for the periods, or NULL */
    uint64_t duration_ns;
    struct covered_time covered;
    struct tally tally;
    struct loss loss;
    struct warnings warnings; /* the recording's too */
};

/* `details` are enum scan_detail. Call profile_deinit() even after a failure. */
MUST_CHECK struct error *profile_build(struct profile *profile, struct session *session,
                                       uint32_t details);
/* The same, for keys of the type KEY_CELL, weights and durations. It adds the keys' details. */
struct keying;
MUST_CHECK struct error *profile_build_keyed(struct profile *profile, struct session *session,
                                             uint32_t details, const struct keying *keying);
/*
 * Makes it the profile of another recording too, and leaves that one's fit only to be freed. Both
 * must have the same details. The samples of neither can be read again.
 */
void profile_join(struct profile *profile, struct profile *other);
/* The same for more of the last input. */
void profile_extend(struct profile *profile, struct profile *other);
void profile_deinit(struct profile *profile);

/* Names a profile's frames again, as other `details` would have. The caller frees `naming`. */
MUST_CHECK struct error *profile_name_frames(const struct profile *profile, struct session *session,
                                             uint32_t details, struct naming *naming);
/* For reading its samples again, in time order. It needs DETAIL_SLICES, and its own session. */
struct ordered_request profile_in_order(const struct profile *profile,
                                        const struct session *session);

/*
 * Marks the events whose weights a view may add up: the first that has samples, or all that --event
 * names. It warns of those left out. The caller frees the result.
 */
bool *profile_choose_events(const struct profile *profile, struct warnings *warnings);

static inline bool profile_lists_event(const struct profile *profile, size_t event)
{
    return profile->tally.lists_event.items[event];
}

/* Whether an event's weights are nanoseconds. */
static inline bool profile_counts_time(const struct profile *profile, const struct event *event)
{
    return !profile->weight && event_counts_time(event);
}

static inline struct context context_of(const struct profile *profile, uint32_t id)
{
    return profile->contexts.items[id];
}

/* Whether the filters on names pass a stack. */
static inline bool profile_passes(const struct profile *profile, const uint32_t *words)
{
    return profile->passes_function[profile->naming.frames[words[STACK_LEAF]].function];
}
