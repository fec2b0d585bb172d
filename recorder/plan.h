/* What a recording will need, worked out before anything is opened: CPUs, threads, memory, files.
 */
#pragma once

#include "recorder/options.h"

struct planned_cpu {
    struct cpu_place place;
    int32_t real_cpu; /* another than place.cpu only with --topology */
    bool is_online, is_sampled;
    bool is_shadow; /* an earlier CPU has the same real one, and gets its sideband */
};

/* The CPUs of one drain thread. */
struct drain_group {
    u32_vec members;   /* indexes in the plan */
    struct idset near; /* real CPUs to run on; empty: anywhere */
    bool starts_late;  /* only if its rings get a record */
};

struct plan {
    VEC(struct planned_cpu) cpus; /* ascending; offline ones too if they could be sampled later */
    VEC(struct drain_group) groups;
    size_t online_count, sampled_count;
    size_t sample_ring_bytes, sideband_ring_bytes;
    bool rings_were_shrunk;
    uint64_t frequency; /* these three follow from the rings, in plan_fit_dumps() */
    uint32_t stack_dump_bytes;
    uint32_t source_dump_bytes; /* for the events of --sched and its kin; 0 if none has stacks */
    bool is_per_cpu;            /* events are opened on CPUs, not on tasks */
    bool is_filtered;           /* and the analyzer is to pick out the processes of -p */
    uint64_t descriptors, descriptor_limit;
};

/* It is quickest before any thread exists. */
MUST_CHECK struct error *plan_make(struct plan *plan, const struct record_options *options);
/* Lets the threads also run on CPUs that have come online since. */
void plan_place_again(struct plan *plan, const struct record_options *options);
/* Halves one kind of ring. False if neither can be. */
bool plan_shrink_rings(struct plan *plan, const struct record_options *options);
/* Once the rings are settled: what the user left open, the rate first, gives way until they do. */
void plan_fit_dumps(struct plan *plan, const struct record_options *options);
void plan_deinit(struct plan *plan);
