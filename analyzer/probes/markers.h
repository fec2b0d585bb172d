/* USDT markers: places that a program's authors named for tracing, listed in its ELF notes. */
#pragma once

#include "analyzer/probes/binary.h"
#include "recorder/events/probe.h"

/* Sets the sites of a PROBE_MARKER, with their semaphores and fields. */
MUST_CHECK struct error *markers_find(struct user_probe *probe);

struct marker_summary {
    char *name;   /* sdt_PROVIDER:NAME */
    char *fields; /* that it would be recorded with, as "arg1:s32 arg2:u64" */
    size_t sites;
};
typedef VEC(struct marker_summary) marker_summary_vec;

/* Appends the markers of a file, in the order of their names. */
void markers_list(const struct binary *binary, marker_summary_vec *markers);
void marker_summaries_deinit(marker_summary_vec *markers);
