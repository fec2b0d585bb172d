/* The kernel's side of a recording: two rings per CPU, the events that feed them, their files. */
#pragma once

#include "format/metadata.h"
#include "recorder/options.h"
#include "recorder/ring.h"

struct capture_cpu {
    int32_t cpu;
    bool is_sampled; /* otherwise it has only sideband */
    struct ring samples, sideband;
    struct sink_file raw_file, index_file, sideband_file;
};

enum role { ROLE_SAMPLES, ROLE_SWITCHES, ROLE_SIDEBAND };

struct opened_event {
    int fd;
    enum role role;
    uint32_t cpu_index, event_index;
    bool is_group_member;
};

struct capture {
    struct record_options *options;
    VEC(struct capture_cpu) cpus; /* every online CPU */
    VEC(struct opened_event) opened;
    struct event sideband, switches;
    size_t sample_ring_bytes, sideband_ring_bytes;
    bool rings_were_shrunk;
    uint64_t unattached_threads; /* born while we attached, and perhaps not sampled */
};

/* Maps the rings, opens every event, still disabled, and creates each CPU's files. */
MUST_CHECK struct error *capture_open(struct capture *capture, struct record_options *options,
                                      int32_t workload_pid, struct sink *sink);
MUST_CHECK struct error *capture_enable_sideband(const struct capture *capture);
MUST_CHECK struct error *capture_enable_samples(const struct capture *capture);
/* When it returns, the kernel writes nothing more. */
void capture_disable(const struct capture *capture);
/* The union of every event's enum concession. */
uint32_t capture_concessions(const struct capture *capture);
/* Fills in sizes and loss. Call it after the last drain. */
void capture_summarize(const struct capture *capture, struct summary *summary);
void capture_deinit(struct capture *capture);
