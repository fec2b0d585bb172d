/* A recording as one time-ordered perf.data. */
#pragma once

#include "analyzer/export/destination.h"
#include "analyzer/profile/profile.h"

/* What the profile needs. */
uint32_t perf_export_details(const struct recording *recording);

/* Writes the file form where the destination can seek, and otherwise the pipe form. */
MUST_CHECK struct error *perf_export(struct session *session, const struct profile *profile,
                                     struct destination *destination);

/* The parts of it that are not records of the kernel's. Event n has the id n + 1. */

struct perf_description {
    const struct session *session;
    VEC(struct perf_event_attr) attrs; /* by event, whose id is one more than its number */
    u32_vec events;                    /* those that are written */
    bool has_tracepoints;
};

void perf_description_init(struct perf_description *description, const struct session *session);
/* What comes before the records of the pipe form. */
void perf_describe_pipe(const struct perf_description *description, struct buf *out);
/* What comes before and after `data_bytes` of records in a file. The size of `head` is fixed. */
void perf_describe_file(const struct perf_description *description, uint64_t data_bytes,
                        struct buf *head, struct buf *tail);
void perf_description_deinit(struct perf_description *description);
