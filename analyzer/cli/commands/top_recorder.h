/* The recorder that feeds `top`: a child, which ends with this process however that ends. */
#pragma once

#include "analyzer/input/warnings.h"
#include "analyzer/live/feed.h"
#include "recorder/cli/arguments.h"

/* Options of record that have no table of their own, for a struct record_options. */
extern const struct option_spec top_recorder_specs[];

/* It must outlive its feed. */
struct top_recorder {
    pid_t pid;
    int messages_fd;
    size_t taken_message_bytes;
};

/*
 * Forks it, and starts `feed`, which stops it. `applied` is all of top's options. Call it before
 * any other thread exists.
 */
MUST_CHECK struct error *top_recorder_start(struct top_recorder *recorder,
                                            struct record_options *options,
                                            const struct applied_options *applied,
                                            struct feed *feed);
/* Hands over the warnings that it has printed since the last call. */
void top_recorder_take_warnings(struct top_recorder *recorder, struct warnings *warnings);
