/* The recorder's command line. */
#pragma once

#include "common/events/event.h"
#include "common/events/target.h"
#include "common/options.h"

/* For -k none: the kernel's own perf clock, which user space cannot read. */
enum { CLOCK_PERF = -1 };

enum call_graph { CALL_GRAPH_NONE, CALL_GRAPH_FRAME_POINTER };

struct record_options {
    struct event_list events;
    struct target target;
    char **argv;    /* the whole command line */
    char **command; /* NULL if there is none */
    const char *output;
    uint64_t frequency, period; /* 0: not given */
    enum call_graph call_graph;
    uint64_t ring_bytes; /* 0: choose */
    int clock_id;
    uint64_t delay_ns, duration_ns;
    enum choice build_id_maps;
    bool data_addresses, no_inherit, switch_events, quiet;
    bool is_done; /* --help or --version was answered */
};

MUST_CHECK struct error *record_options_parse(struct record_options *options, int argc,
                                              char **argv);
void record_options_deinit(struct record_options *options);
const char *clock_name(int clock_id);
