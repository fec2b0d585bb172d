/*
 * The recorded machine through time: which thread had which name and address space when.
 *
 * Nothing is ever overwritten, so (pid, tid, time, address) has one answer in any order of asking,
 * and any number of threads may ask while none calls machine_apply(). An exit releases nothing:
 * samples follow a task's EXIT record. A process ends when a fork reuses its id, or a live view
 * retires it. No I/O.
 */
#pragma once

#include "analyzer/machine/changes.h"
#include "analyzer/machine/objects.h"
#include "common/idset.h"
#include "common/map64.h"

/* An address space at one moment. Equal ids mean equal maps. */
struct maps {
    struct map_tree *tree;
    uint32_t id;
};

/* Where the generated code of a process image may have come from. A fork passes it on. */
struct lineage {
    uint64_t forked_ns;
    int32_t parent_pid; /* 0 unless the image is a copy of that one's */
    runtime_set runtimes;
    bool has_jit_dump;
};

/* Whether a log may hold unwind tables that would be used. */
static inline bool lineage_may_have_tables(const struct lineage *lineage)
{
    return lineage->has_jit_dump && !runtimes_use_frame_pointers(lineage->runtimes);
}

/* The address space of one process image, from a fork or exec to the next. */
struct map_group {
    uint32_t references; /* one for each of its threads, and one for its process */
    uint64_t until_ns;
    struct maps before_exec;
    bool awaits_program;     /* the next file with code is the main executable */
    bool is_chosen;          /* it is of one of the machine's `chosen`, or descends from one */
    bool may_generate_code;  /* in a map that it made itself */
    bool has_anonymous_code; /* in such a map */
    struct lineage lineage;
    struct map program_text;
    VEC(struct maps_version {
        uint64_t since_ns;
        struct maps maps;
    })
    versions;
};

struct thread {
    uint64_t since_ns;
    uint64_t exited_ns; /* 0: not known to have */
    int32_t pid;
    struct map_group *group;
    VEC(struct thread_name {
        uint64_t since_ns;
        uint32_t name;
    })
    names;
};

/* Everything that one number has been, as a process id and as a thread id. */
struct task_id {
    VEC(struct image {
        uint64_t since_ns;
        struct map_group *group;
    })
    images;
    VEC(struct thread) threads;
};

/* A time in which changes may have gone unrecorded. */
struct gap {
    uint64_t from_ns, until_ns;
};

struct machine {
    struct objects objects;
    struct intern names;   /* of threads */
    uint32_t outside_name; /* of all tasks outside the recorder's PID namespace */
    struct map64 task_numbers;
    const struct idset *chosen; /* the processes that a filtered recording is of, or NULL */
    VEC(struct task_id) tasks;
    struct map_group *kernel;
    struct map64 jit_dumps; /* pid -> the object that is its jitdump file */
    VEC(struct gap) gaps;   /* by start; each `until_ns` is the latest so far */
    uint32_t last_maps_id;
    size_t group_count; /* that are alive */
};

/* What a sample sees. It holds for every time in [from_ns, until_ns). */
struct task_view {
    uint64_t from_ns, until_ns;
    uint32_t name; /* NO_ID if it is not known */
    struct maps user, before_exec, kernel;
    struct lineage lineage;
    uint32_t gap_count;       /* begun so far */
    bool is_left_out;         /* by the recording's own filter */
    uint64_t certain_from_ns; /* a map seen earlier may have been replaced in one of them */
};

void machine_init(struct machine *machine);
void machine_deinit(struct machine *machine);

/* Give the gaps before the changes. */
void machine_add_gap(struct machine *machine, struct gap gap);
/* Reorders `changes`. A later call may add changes that are no older than these. */
void machine_apply(struct machine *machine, change_vec *changes);

/* Forgets all that was over before this time. Nothing earlier may be asked afterwards. */
void machine_retire(struct machine *machine, uint64_t before_ns);
/* Either id may be -1. */
struct task_view machine_view(const struct machine *machine, int32_t pid, int32_t tid,
                              uint64_t time_ns);
/* The thread that had the id at that time, or NULL. */
const struct thread *machine_thread(const struct machine *machine, int32_t tid, uint64_t time_ns);
/* Never NULL. */
const struct task_id *machine_task(const struct machine *machine, int32_t id);
