/*
 * What DWARF says of a sorted run of addresses in one object: the functions that were inlined at
 * each, and their source lines. Each compilation unit that holds any of them is walked once. A job
 * has its own libdw handles, so several may share a large object.
 */
#pragma once

#include "analyzer/machine/frame.h"
#include "analyzer/symbols/locate.h"

struct source_options {
    bool with_inlined, with_lines, with_full_paths;
};

struct source_line {
    uint32_t file; /* in the strings of whatever holds it; NO_ID if the line is not known */
    uint32_t number;
    uint32_t function_start; /* the first line of the function that it is in; 0 if not known */
};

#define NO_LINE ((struct source_line){NO_ID, 0, 0})

/* One function that was inlined somewhere. Its strings are the job's. */
struct inlined_call {
    uint32_t name;
    struct source_line call_line; /* where it was called from */
    uint32_t outer;               /* the call that it is inside, or NO_ID */
};

struct source_place {
    uint64_t offset; /* in the file; the job turns it into an address */
    uint32_t frame_id;
    struct source_line line;
    uint32_t innermost; /* call, or NO_ID */
    bool is_in_function;
    bool is_settled; /* no further unit is asked about it */
};

static inline struct source_place source_place_at(uint64_t offset, uint32_t frame_id)
{
    return (struct source_place){offset, frame_id, NO_LINE, NO_ID, false, false};
}

struct source_job {
    uint32_t object;
    VEC(struct source_place) places;
    struct intern strings;
    VEC(struct inlined_call) calls;
    bool used_split_units;
    char *problem; /* why there is debug information that cannot be used, or NULL */
};

void source_job_run(struct source_job *job, const struct object *object, struct locator *locator,
                    const struct source_options *options);
void source_job_deinit(struct source_job *job);

/* For several jobs on one object, which is then opened once. Set the first two fields. */
struct source_reader {
    const struct object *object;
    struct locator *locator;
    struct opened_source *opened;
};

void source_reader_run(struct source_reader *reader, struct source_job *job,
                       const struct source_options *options);
void source_reader_deinit(struct source_reader *reader);

/* A place's `frame_id` is its index in `offsets`. The job must have run with every option. */
void source_table_format(const struct source_job *job, const u64_vec *offsets, struct buf *out);
/* Runs a job from such a table, if it is one. */
bool source_table_answer(struct source_job *job, const struct buf *text,
                         const struct source_options *options);
