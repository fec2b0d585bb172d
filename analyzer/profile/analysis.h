/* The path that every reading command takes: open, build the model, scan, name, and judge. */
#pragma once

#include "analyzer/profile/scan.h"
#include "analyzer/symbols/naming.h"

struct read_options {
    const char *input; /* NULL: the default */
    uint64_t threads;  /* 0: one for each CPU */
    struct symbol_options symbols;
    struct filter filter;
};

/* Samples that passed the filters, by where the sampled instruction was. */
struct object_tally {
    uint64_t samples;
    uint64_t unnamed; /* [unknown] or [object+0x...] */
};

struct tally {
    uint64_t samples, unnamed, uncertain, truncated;
    VEC(struct weight) events;
    VEC(struct object_tally) objects;
};

struct loss {
    uint64_t samples, sideband, switches;
    bool is_exact; /* otherwise `samples` is a lower bound */
};

struct analysis {
    struct read_options *options;
    size_t threads;
    struct recording recording;
    struct machine machine;
    struct locator locator;
    struct profile profile;
    struct naming naming;
    bool *passes_function; /* by function: the --dsos and --symbols filters */
    struct tally tally;
    struct loss loss;
};

/* Start with a zeroed analysis, and call analysis_deinit() even after a failure. */
MUST_CHECK struct error *analysis_open(struct analysis *analysis, struct read_options *options);
/* `details` are enum scan_detail. Afterwards the recording's warnings are complete. */
MUST_CHECK struct error *analysis_run(struct analysis *analysis, uint32_t details);
void analysis_deinit(struct analysis *analysis);
void read_options_deinit(struct read_options *options);

bool analysis_has_stacks(const struct analysis *analysis);
/* A context's thread name as a number in the naming's strings, which it may add to. */
uint32_t analysis_comm(struct analysis *analysis, const struct context *context);

/*
 * Replaces each frame of each stack by `key_of_frame`, drops the stacks that the filters refuse,
 * and merges those that become equal. The profile's parts keep the result.
 */
void analysis_regroup(struct analysis *analysis, const uint32_t *key_of_frame);

/* Adds the warnings about loss, throttling and missing names, and sets `loss`. */
void judge_trust(struct analysis *analysis);
