/*
 * What an export adds to the recorded maps. dotperf records only maps of code, but perf reads
 * unwind tables through an object's other segments, which it takes to be the object's if they have
 * its build-id. Once it is filled, any number of threads may use it.
 */
#pragma once

#include "analyzer/profile/profile.h"

enum { MAX_ADDED_MAPS = 16 };

/* A zeroed one is empty. */
struct perf_segments {
    const struct machine *machine;
    VEC(struct object_segments { VEC(GElf_Phdr) list; }) objects; /* by object */
    struct intern paths;
    VEC(struct build_id) build_ids; /* by path; empty if the path was several builds */
};

/* Whether the recording has stacks to unwind, and lacks the maps for perf to do it. */
bool perf_segments_are_needed(const struct recording *recording);
/* The session must have been words, with DETAIL_CALLER_FRAMES if segments are needed. */
void perf_segments_init(struct perf_segments *segments, struct session *session,
                        const struct profile *profile);
void perf_segments_deinit(struct perf_segments *segments);

/* The one build-id that a path had in the recording, or an empty one. */
struct build_id perf_segments_build_id(const struct perf_segments *segments, const char *path);
/* Fills in the maps that a loader made along with `code`, and returns how many there are. */
size_t perf_segments_around(const struct perf_segments *segments, const struct map_record *code,
                            uint64_t time_ns, struct map_record maps[MAX_ADDED_MAPS]);
