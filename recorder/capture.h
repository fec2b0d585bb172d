/* The kernel's side of a recording: two rings per CPU, the events that feed them, their files. */
#pragma once

#include "common/map64.h"
#include "format/metadata.h"
#include "recorder/plan.h"
#include "recorder/ring_writer.h"

#include <pthread.h>

enum role { ROLE_SAMPLES, ROLE_SWITCHES, ROLE_SIDEBAND };

struct opened_event {
    int fd;
    enum role role;
    uint32_t event_index;
    bool is_group_member, is_on_all_cpus;
    bool is_listed; /* in `ids_file` */
};

/* The rings, and their files but for `ids_file`, are the drain thread's. The rest is the main
 * one's. */
struct capture_cpu {
    struct planned_cpu *planned;
    int32_t cpu;
    bool is_sampled;       /* otherwise it has only sideband */
    atomic_bool has_files; /* and rings: it has been online */
    struct ring samples, sideband;
    struct sink_file raw_file, index_file, sideband_file, ids_file;
    VEC(struct opened_event) opened;
    struct cpu_summary retired; /* what events that are closed had lost */
    pthread_mutex_t ids_lock;
    struct map64 event_by_id; /* under that lock */

    /* The drain thread's, with --call-graph unwind. */
    struct buf unwound; /* records that have left the sample ring, and are not written yet */
    uint64_t kept_dumps;
};

struct capture {
    struct record_options *options;
    struct plan *plan;
    struct sink *sink;
    struct unwinding *unwinding;  /* NULL without --call-graph unwind */
    VEC(struct capture_cpu) cpus; /* as in the plan */
    struct event owner, sideband, switches;
    struct idset threads, sampled_threads; /* what events are opened on; -1 is every task */
    bool has_sideband_enabled, has_samples_enabled, was_paused;
    uint64_t unattached_threads; /* born while we attached, and perhaps not sampled */
};

/* Maps the rings, and makes them smaller in the plan if it must. */
MUST_CHECK struct error *capture_init(struct capture *capture, struct record_options *options,
                                      struct plan *plan);
/* Opens every event, still disabled. */
MUST_CHECK struct error *capture_open_events(struct capture *capture, int32_t workload_pid);
MUST_CHECK struct error *capture_create_files(struct capture *capture, struct sink *sink);
/* For a CPU that has come online, for the first time or again. Events on tasks are left alone. */
MUST_CHECK struct error *capture_reopen(struct capture *capture, struct capture_cpu *cpu);

MUST_CHECK struct error *capture_enable_sideband(struct capture *capture);
/* Those that do not wait for the command's exec. */
MUST_CHECK struct error *capture_enable_samples(struct capture *capture);
/* Until capture_enable_samples(). Sideband goes on. */
void capture_pause(struct capture *capture);
/* When it returns, the kernel writes nothing more. */
void capture_disable(struct capture *capture);
/* The union of every event's enum concession. */
uint32_t capture_concessions(const struct capture *capture);
/* Fills in sizes and loss, for each CPU that has files. No drain thread may be running. */
void capture_summarize(const struct capture *capture, struct summary *summary);
void capture_deinit(struct capture *capture);
