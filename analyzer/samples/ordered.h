/*
 * The time-ordered merge of all streams, with ties in the order of stream and position.
 *
 * A ring is nearly sorted but nothing bounds its disorder, so no fixed look-ahead is right.
 * Instead the scan notes the times that each slice spans. Time is then cut into windows; each is
 * one job, which reads every slice that reaches into it, sorts its own records and formats them.
 * Only the writing is done in turn.
 */
#pragma once

#include "analyzer/profile/scan.h"

struct merge_consumer {
    void *context;
    /* Appends the output for one record. Calls with different `worker` numbers run at once. */
    void (*format)(void *context, size_t worker, const struct stream *stream, struct record record,
                   struct buf *out);
    /* Gets the output in order, from one thread at a time. */
    struct error *(*write)(void *context, const struct buf *output);
};

/* `profile` must have been scanned with DETAIL_SLICES. */
MUST_CHECK struct error *merge_run(const struct recording *recording, const struct profile *profile,
                                   const struct merge_consumer *consumer, size_t threads);
