/*
 * The parallel scan: one pass over every sample, in no particular order, that counts them by
 * stack. Workers take chunks and count into tables of their own.
 */
#pragma once

#include "analyzer/input/recording.h"
#include "analyzer/profile/stacks.h"
#include "analyzer/profile/timeline.h"
#include "analyzer/samples/resolver.h"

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
    DETAIL_SLICES = 1 << 7, /* for the merge */
    DETAIL_SIDEBAND_SLICES = 1 << 8, /* of the snapshot and sideband too */
    DETAIL_LINES = 1 << 9,           /* these two are for the naming that follows */
    DETAIL_NO_INLINED = 1 << 10,
    DETAIL_PROCESS = 1 << 11,
    DETAIL_TIMELINE = 1 << 12,
};

/* Who was running. Fields that were not asked for are 0. */
struct context {
    uint32_t event;
    uint32_t comm; /* in the machine's names; if NO_ID, `tid` is set, to make a name from */
    int32_t pid, tid, cpu;
    uint32_t process;    /* the name of its first thread, or NO_ID */
    uint32_t input;      /* which of several recordings */
    uint32_t is_outside; /* of the recorder's PID namespace, and so not idle; always set */
};

/* A short run of records, and the times that it spans. */
struct slice {
    uint64_t first_ns, last_ns;
    uint64_t offset;
    uint32_t size_bytes, stream;
};

/* These ignore the filter. */
struct scan_totals {
    uint64_t samples, undecodable;
    uint64_t lost_in_records, lost_by_event; /* the sums of LOST and of LOST_SAMPLES */
    uint64_t first_ns, last_ns;              /* of samples */
};

struct profile {
    struct frames frames;     /* they can be looked up only with DETAIL_SLICES */
    struct intern contexts;   /* of struct context */
    VEC(struct stacks) parts; /* one for each worker; a stack may be in several */
    bool is_regrouped;        /* its stacks hold functions, not frames */
    struct scan_totals totals;
    uint64_t throttled_ns; /* summed over CPUs and events */
    struct timeline timeline;
    VEC(struct slice) slices; /* in the order of streams and offsets */
};

struct scan_request {
    struct recording *recording; /* damage that is found is added to its warnings */
    struct resolver_setup setup;
    uint32_t details;
    size_t threads;
    /* Other work, for one of the threads to do first. It may be called more than once. */
    struct error *(*side_job)(void *context);
    void *side_job_context;
};

MUST_CHECK struct error *profile_scan(struct profile *profile, const struct scan_request *request);
void profile_deinit(struct profile *profile);

static inline struct context context_of(const struct profile *profile, uint32_t id)
{
    struct context context;
    memcpy(&context, intern_key(&profile->contexts, id), sizeof(context));
    return context;
}

static inline uint32_t number_of_context(struct intern *contexts, const struct context *context)
{
    uint32_t key[sizeof(*context) / sizeof(uint32_t)];
    memcpy(key, context, sizeof(key));
    return intern_add(contexts, key, ARRAY_SIZE(key));
}
