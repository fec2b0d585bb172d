/* What the machine model is built from: the things that happened to tasks and their maps. */
#pragma once

#include "analyzer/machine/map_tree.h"
#include "common/vec.h"

enum change_kind {
    CHANGE_FORK,
    CHANGE_EXEC,
    CHANGE_NAME,
    CHANGE_MAP,
    CHANGE_KERNEL_MAP,
    CHANGE_EXIT,
    CHANGE_BREAK, /* later snapshots say nothing of the time before it */
};

struct change {
    uint64_t time_ns;
    enum change_kind kind;
    bool is_snapshot; /* it was found to be so at `time_ns`, and may have been so for long */
    int32_t pid, tid;
    union {
        struct {
            int32_t pid, tid;
        } parent;       /* FORK */
        uint32_t name;  /* EXEC, NAME */
        struct map map; /* MAP, KERNEL_MAP */
    };
};

typedef VEC(struct change) change_vec;

/*
 * Sorts by time, after moving each snapshot change back as far as it can be known to hold: a map
 * to its process's last fork or exec or the last map over it, and a name to its thread's fork.
 */
void changes_order(change_vec *changes);
