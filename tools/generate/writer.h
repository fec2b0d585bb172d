/* Takes records as rings would, and writes them out as a recording or a perf.data. */
#pragma once

#include "format/compress.h"
#include "format/synthesize.h"
#include "tools/generate/plan.h"

struct rings {
    struct buf samples, sideband, index;
    struct cpu_summary summary;
};

struct writer {
    const struct plan *plan;
    struct features features;
    struct perf_event_attr attr;
    struct buf snapshot;
    struct rings *rings; /* by stream */
    struct summary summary;
    struct compressor compressor;
    char *folder; /* the recording, or the symbols beside a perf.data */
    int folder_fd, perf_fd;
    uint64_t perf_data_bytes;
};

/* The output must not exist. The writer needs writer_deinit() after an error too. */
MUST_CHECK struct error *writer_open(struct writer *writer, const struct plan *plan,
                                     uint64_t period_ns);
/* Empties the snapshot and the rings, which hold no sample after `time_ns`. */
MUST_CHECK struct error *writer_drain(struct writer *writer, uint64_t time_ns);
MUST_CHECK struct error *writer_finish(struct writer *writer);
void writer_deinit(struct writer *writer);
