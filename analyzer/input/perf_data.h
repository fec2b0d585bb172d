/*
 * Reading perf.data. Its records come in one run, with no index and with sideband among the
 * samples. One parallel pass finds the chunks and copies the sideband out; after that it is a
 * recording like any other. What cannot be read in any order is first rewritten to a temporary
 * file.
 */
#pragma once

#include "analyzer/input/recording.h"
#include "format/perf_data.h"

/* With `is_directory`, the store has the other files of `perf record --threads`. */
MUST_CHECK struct error *perf_data_open(struct recording *recording, const struct blob *file,
                                        bool is_directory);

/* The rest is shared by the parts of the reader. */

/* What the pass over the records copies out, in file order. */
struct perf_extract {
    struct buf sideband;
    struct buf metadata; /* perf's own records; TRACING_DATA with its payload */
    uint64_t aux_bytes;
    bool has_compressed, has_deferred;
};

/*
 * Takes the size of a TRACING_DATA's payload from its body, and gives how much of that follows the
 * record: all of it, as perf writes it, or none, as simpleperf does.
 */
static inline uint32_t perf_take_outside_bytes(struct cursor *body)
{
    uint32_t size_bytes = cursor_u32(body);
    return size_bytes <= body->left ? 0 : size_bytes;
}

/* Sets the stream's chunks, which hold no AUX data, from the records in `data`. */
MUST_CHECK struct error *perf_index(struct stream *stream, struct span data,
                                    const struct environment *environment,
                                    struct perf_extract *extract);

/* What the header's sections, or the pipe's records, say beyond the recording's own fields. */
struct perf_metadata {
    struct recording *recording;
    bool swapped;
    struct intern paths;            /* of the build-id table */
    VEC(struct build_id) build_ids; /* by path; empty where the table disagrees with itself */
};

void perf_metadata_add_event(struct perf_metadata *metadata, struct cursor attr, struct cursor ids);
void perf_metadata_add_feature(struct perf_metadata *metadata, uint64_t feature,
                               struct cursor section);
void perf_metadata_add_records(struct perf_metadata *metadata, const struct buf *records);
/* Names the events and works out their layouts. */
MUST_CHECK struct error *perf_metadata_finish(struct perf_metadata *metadata);
/* Files the build-id table under the maps that it describes, in the recording's object index. */
void perf_metadata_identify_maps(struct perf_metadata *metadata, const struct stream *sideband);
void perf_metadata_deinit(struct perf_metadata *metadata);

/* Each of these puts other bytes behind the recording's streams, which must then be indexed again.
 */
MUST_CHECK struct error *perf_decompress(struct recording *recording);
bool perf_needs_normalizing(const struct recording *recording, const struct perf_extract *extract);
MUST_CHECK struct error *perf_normalize(struct recording *recording);
