/*
 * Events that are made from other events. One pass in time order pairs the two ends of each
 * interval. What it emits becomes more streams of the recording, which every view then reads as it
 * does any other. docs/latency.md has the rules.
 */
#pragma once

#include "analyzer/derived/interval.h"
#include "analyzer/samples/ordered.h"
#include "analyzer/samples/session.h"

/* A zeroed one gives the events that the recording was made for, and those that --event names. */
struct derive_request {
    bool finds_more;       /* also those whose tracepoints were recorded with -e, or by perf */
    bool keeps_sources;    /* the tracepoints that they are made of are shown too */
    bool counts_like_perf; /* a return from a system call counts, and nothing else does */
    /*
     * Also `wall` and the critical path, unless --event is given. What the recording or the filters
     * do not allow, of these and of `heard_kinds`, is left out with no error.
     */
    bool is_overview;

    /* Optional. One thread at a time calls it, for each interval that passes the filters. */
    void (*hear)(void *context, const struct interval *interval);
    void *context;
    uint32_t heard_kinds; /* INTERVAL_BIT() of each */
    bool adds_no_events;
};

/* A time in which records may have been lost. */
struct blind_time {
    uint64_t from_ns, until_ns;
};

/* What a scan of all streams has found. */
struct survey {
    const slice_vec *slices;
    uint64_t first_ns, last_ns; /* of samples */
    VEC(struct blind_time) losses;
};

struct deriving;

/* Before the model is built: adds the events to the recording. Destroy it even after a failure. */
MUST_CHECK struct error *derived_declare(struct session *session,
                                         const struct derive_request *request,
                                         struct deriving **owner);
/* Once the filter is bound: whether there is anything for derived_add() to do. */
bool derived_are_wanted(struct deriving *deriving);
MUST_CHECK struct error *derived_add(struct deriving *deriving, const struct survey *survey);
void derived_destroy(struct deriving **owner);
