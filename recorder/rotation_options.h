/* The options of rotation, and labels. */
#pragma once

#include "common/options.h"

/* One such share of --keep stays free, and bounds a segment's records and its new objects. */
enum { KEEP_SHARES = 8 };

struct rotation_options {
    bool is_wanted;                   /* SIGUSR2 then starts a segment, whatever else does */
    uint64_t interval_ns, size_bytes; /* 0: not given, as for the next two */
    uint64_t keep_bytes, most_segments;
    const char *command;
};

struct record_options;

/* The first is for a struct rotation_options, and the second for a string_vec. */
extern const struct option_spec rotation_option_specs[], label_option_specs[];

/* Refuses what cannot go with rotation, and fills in what it implies. */
MUST_CHECK struct error *rotation_options_settle(struct record_options *options);
