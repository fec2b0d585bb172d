/* What a recorder is asked to do, and the tables of options that say it. */
#pragma once

#include "common/options.h"
#include "format/runtime.h"
#include "recorder/control.h"
#include "recorder/events/event.h"
#include "recorder/events/probe.h"
#include "recorder/events/spaces.h"
#include "recorder/events/target.h"
#include "recorder/events/topology.h"
#include "recorder/rotation_options.h"
#include "recorder/unwinding.h"

/* For -k none: the kernel's own perf clock, which user space cannot read. */
enum { CLOCK_PERF = -1 };

/* The general registers, as bits of sample_regs_user. */
#if defined(__x86_64__)
#define USER_REGISTER_MASK UINT64_C(0xff0fff)
#define LINK_REGISTER_MASK 0
#elif defined(__aarch64__)
#define USER_REGISTER_MASK UINT64_C(0x1ffffffff)
#define LINK_REGISTER_MASK (UINT64_C(1) << 30)
#else
#define USER_REGISTER_MASK 0
#define LINK_REGISTER_MASK 0
#endif

enum call_graph {
    CALL_GRAPH_NONE,
    CALL_GRAPH_FRAME_POINTER,
    CALL_GRAPH_DWARF,
    CALL_GRAPH_UNWIND,
    CALL_GRAPH_LBR
};

enum { DEFAULT_FREQUENCY = 4000, MAX_STACK_DUMP_BYTES = 65528 };

enum keep { KEEP_DEFAULT, KEEP_AUTO, KEEP_ALL, KEEP_NONE };

struct record_options {
    const struct environment *environment; /* any of the recorder's threads may log to it */
    struct event_list events;
    struct target target;
    char **argv;    /* the whole command line */
    char **command; /* NULL if there is none */
    const char *output;
    uint64_t frequency, period; /* 0: not given */
    enum call_graph call_graph;
    uint32_t stack_dump_bytes;                   /* 0: as large as the rings allow */
    const struct unwinding_operations *unwinder; /* NULL if the host has none */
    enum keep keep, keep_dumps;
    uint64_t keep_budget_bytes;
    uint64_t ring_bytes;                   /* 0: choose */
    uint64_t max_size_bytes, thread_count; /* 0: not given */
    bool has_thread_level;
    enum cpu_level thread_level;
    int compression_level; /* 0: none */
    const char *topology;
    int clock_id;
    struct control_options control;
    struct rotation_options rotation;
    string_vec labels; /* each is KEY=VALUE */
    uint64_t duration_ns;
    struct spaces spaces, stack_spaces; /* of the samples, and of their stacks */
    uint64_t realtime_priority;         /* 0: not given */
    bool stamps_output, has_strict_frequency, verbose;
    char *stamped_output;
    enum choice build_id_maps;
    bool data_addresses, no_inherit, switch_events, off_cpu, overwrite, dry_run, quiet;
    uint64_t branch_filter; /* PERF_SAMPLE_BRANCH_ bits; 0: no branches */
    bool weights, physical_addresses;
    bool allows_group_reads; /* the samples go to a recording, whose reader can take them apart */
    bool runtimes;
    runtime_set asked_runtimes; /* those whose variable the command got from us */
    char *runtimes_mark;        /* " NAME=VALUE " among its variables, if others are sampled too */
    bool sched, syscalls, locks, block_io, all_cgroups;
    string_vec missing_sources; /* those that were given up, as `features` lists them */
    bool is_done;               /* --help or --version was answered */
};

/* -F, -c and those of stacks; and -m, --threads and --num-thread. For a struct record_options. */
extern const struct option_spec rate_option_specs[], ring_option_specs[];
/* The rest, in the groups of --help. */
extern const struct option_spec time_option_specs[], sampling_option_specs[], keep_option_specs[],
    size_option_specs[];
/* For the commands alone, as it sets variables and runs programs. */
extern const struct option_spec runtime_option_specs[];

struct record_options record_options_initial(const struct environment *environment);
/* As options_apply(), with all the tables above and those of targets and events. */
MUST_CHECK struct error *record_options_apply(struct record_options *options,
                                              const char *const *settings);
/* Checks them against each other and the machine, fills in the rest, and makes the probes. */
MUST_CHECK struct error *record_options_settle(struct record_options *options,
                                               probe_finder find_probe);
/* Whether an event is sampled at the frequency of -F, or else at the default one. */
bool takes_common_frequency(const struct event *event, const struct record_options *options);

static inline bool record_options_unwind(const struct record_options *options)
{
    return options->call_graph == CALL_GRAPH_UNWIND;
}

/* Whether it writes a folder of segments. */
static inline bool record_options_rotate(const struct record_options *options)
{
    return options->rotation.is_wanted && !options->overwrite;
}

/* Whether the output was chosen, even if by the default's name. */
bool record_options_name_output(const struct record_options *options);
/* Whether it records both ends of something, so that a gap in the samples would mislead. */
bool records_intervals(const struct record_options *options);

void record_options_deinit(struct record_options *options);
uint64_t highest_sample_rate(void);
const char *clock_name(int clock_id);
