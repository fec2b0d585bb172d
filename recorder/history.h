/*
 * What the sideband of earlier segments has told, and /proc does not: which processes descend from
 * the target, and the code that the kernel has generated since kallsyms was read.
 */
#pragma once

#include "recorder/capture.h"

struct generated_symbol {
    uint64_t time_ns, start;
    uint32_t length;
    uint16_t kind, flags;
    char *name;
};

/* A zeroed one is empty. */
struct history {
    struct idset family; /* not kept for whole CPUs */
    VEC(struct generated_symbol) symbols;
};

/* Reads each CPU's sideband file from its start up to its place in `ends`. */
void history_read(struct history *history, const struct capture *capture, const u64_vec *ends);
void history_keep_only(struct history *history, const struct idset *processes);
/* Appends a KSYMBOL record for each that still holds. */
void history_describe_symbols(const struct history *history, struct buf *records);
void history_deinit(struct history *history);
