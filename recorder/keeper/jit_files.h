/*
 * The logs in which JITs name their code. Each is held open from when it appears, since its
 * container may go, and is copied when its process ends, the recording does, or a snapshot is
 * saved.
 */
#pragma once

#include "common/map64.h"
#include "format/jit_log.h"
#include "recorder/keeper/copier.h"
#include "recorder/keeper/leftovers.h"

struct jit_process {
    int32_t pid, own_pid; /* to us, and in its own namespace */
    int64_t uid;
    uint64_t born_wall_ns;      /* a log that is older was another process's */
    uint64_t first_ns, last_ns; /* of the records that it was seen in */
    struct leftovers leftovers;
    bool shares_our_root;
    int map_fd, dump_fd;
    enum jit_log_verdict verdict; /* on the map that was last seen */
    uint32_t polls;
};

/* The last process with some PID whose logs were kept. */
struct log_writer {
    uint64_t first_ns; /* 0 once its PID was taken over, and its copies were set aside */
    uint64_t map_inode, map_written_ns;
};

struct jit_files {
    struct copier *copier;
    uint64_t start_wall_ns;
    VEC(struct jit_process) processes;
    struct map64 writer_numbers; /* by pid */
    VEC(struct log_writer) writers;
};

void jit_files_init(struct jit_files *files, struct copier *copier, uint64_t start_wall_ns);
/* A process that has mapped what may be generated code, and so may write /tmp/perf-PID.map. */
void jit_files_watch(struct jit_files *files, const struct map_record *map, uint64_t time_ns);
/* A process announces its jitdump by mapping it. */
void jit_files_add_dump(struct jit_files *files, const struct map_record *map, uint64_t time_ns);
/* A new process may go on generating its parent's code, or take over the PID of one that did. */
void jit_files_note_fork(struct jit_files *files, const struct task_record *task, uint64_t time_ns);
void jit_files_note_exit(struct jit_files *files, int32_t pid);
/* Keeps the logs of processes that have ended, or with `wants_all` of the running ones too. */
void jit_files_poll(struct jit_files *files, bool wants_all);
/* The copier must have no more to do. */
void jit_files_deinit(struct jit_files *files);
