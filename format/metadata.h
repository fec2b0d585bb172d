/*
 * The JSON files of a recording: features, evlist and summary. Each has a struct, a function
 * that appends its text, and one that parses it into a zeroed struct. Strings are owned.
 */
#pragma once

#include "common/buf.h"
#include "common/idset.h"
#include "format/build_id.h"
#include "format/cpu_place.h"
#include "format/event.h"

struct carried_sideband {
    int32_t cpu;
    uint64_t size_bytes;
};

/* Where a recording stands among a rotating recorder's. */
struct segment_place {
    uint64_t number;      /* from 1; 0: it is not a segment */
    uint64_t run;         /* the number of the first segment that the same recorder wrote */
    uint64_t run_wall_ns; /* when that began */
    VEC(struct carried_sideband) carried; /* ascending */
};

struct features {
    uint64_t format_version;
    string_vec requires;
    char *producer, *host, *arch, *kernel_release;
    struct build_id kernel_build_id;
    bool is_big_endian;
    VEC(struct cpu_place) topology; /* every CPU that has a sideband file, ascending */
    struct idset sampled_cpus;
    char *clock;
    uint64_t clock_ns, wall_ns; /* one moment on the recording's clock and since the epoch */
    char *target;               /* "command", "cpus" or "tasks" */
    bool has_build_id_maps;     /* the sideband event asked for build-ids */
    bool has_switch_events;
    bool has_off_cpu; /* the last event is the context switches for that */
    bool is_flight_recording;
    bool is_in_pid_namespace; /* whole CPUs were sampled from inside one */
    char *cgroup;
    struct idset process_filter; /* only their samples count, and their new children's */
    struct idset chosen_threads; /* those of -t, where other tasks' records are there too */
    uint64_t max_stack_frames;
    uint64_t sample_ring_bytes, sideband_ring_bytes;
    uint64_t unattached_threads;
    string_vec missing; /* what the kernel or the user's privileges did not allow */
    string_vec labels;  /* each is KEY=VALUE, and no KEY has a "=" */
    struct segment_place segment;
};

/* An entry of `cpus`. */
struct json_t *cpu_place_to_json(const struct cpu_place *place, bool is_sampled);
void features_format(const struct features *features, struct buf *out);
/* Refuses a newer version and any requirement that this release does not know. */
MUST_CHECK struct error *features_parse(const struct buf *text, struct features *features);
/* Whether the text is the features file of any version. */
bool features_are_ours(const struct buf *text);
bool features_require(const struct features *features, const char *need);
bool features_are_of_this_host(const struct features *features);
const struct cpu_place *features_place_of(const struct features *features, int32_t cpu);
/* How much of the start of a CPU's sideband is a copy of the end of the previous segment's. */
uint64_t features_carried_bytes(const struct features *features, int32_t cpu);
/* For a CPU that came online later. */
void features_add_cpu(struct features *features, struct cpu_place place);
void features_deinit(struct features *features);

void evlist_format(const struct event_list *events, struct buf *out);
MUST_CHECK struct error *evlist_parse(const struct buf *text, bool swapped,
                                      struct event_list *events);

struct cpu_summary {
    int32_t cpu;
    uint64_t raw_bytes, sideband_bytes;
    uint64_t lost, lost_sideband, lost_switches; /* the kernel's own counters */
    uint64_t skipped; /* samples that it gave up although the ring had room */
};

/* A file under kernel/, objects/ or jit/, by its name and size as it is stored. */
struct listed_file {
    char *name;
    uint64_t size_bytes;
};

struct summary {
    VEC(struct listed_file) files;
    VEC(struct cpu_summary) cpus; /* ascending */
    bool lost_is_exact;           /* false: the kernel has no counters, and they are all 0 */
    bool keeper_was_stopped;      /* before it had finished, so objects/missed may lack entries */
    bool reached_max_size;
    uint64_t unwritten; /* records of the sample rings for which that left no room */
    uint64_t recorder_cpu_ns, drain_cpu_ns;
    uint64_t tasks_bytes;
    uint64_t start_ns, end_ns;
    int32_t command_pid; /* 0: there was none, or it is not known */
    int32_t exit_status; /* -1: there was no workload, or it had not ended */
    char *error;         /* why the capture ended early, or NULL */
};

void summary_format(const struct summary *summary, struct buf *out);
MUST_CHECK struct error *summary_parse(const struct buf *text, struct summary *summary);
const struct cpu_summary *summary_of_cpu(const struct summary *summary, int32_t cpu);
void summary_deinit(struct summary *summary);
