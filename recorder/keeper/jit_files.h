/*
 * The logs in which JITs name their code. Each is held open from when it appears, since its
 * container may go, and is copied when its process ends, the recording does, or a snapshot is
 * saved.
 */
#pragma once

#include "format/jit_log.h"
#include "recorder/keeper/copier.h"

struct jit_process {
    int32_t pid, own_pid; /* to us, and in its own namespace */
    int64_t uid;
    uint64_t born_wall_ns; /* a log that is older was another process's */
    bool shares_our_root;
    int map_fd, dump_fd;
    enum jit_log_verdict verdict; /* on the map that was last seen */
    uint32_t polls;
};

struct jit_files {
    struct copier *copier;
    uint64_t start_wall_ns;
    VEC(struct jit_process) processes;
};

void jit_files_init(struct jit_files *files, struct copier *copier, uint64_t start_wall_ns);
/* A process that has generated code, and so may write /tmp/perf-PID.map. */
void jit_files_watch(struct jit_files *files, int32_t pid);
/* A process announces its jitdump by mapping it. */
void jit_files_add_dump(struct jit_files *files, const struct map_record *map);
/* Keeps the logs of processes that have ended, or with `wants_all` of the running ones too. */
void jit_files_poll(struct jit_files *files, bool wants_all);
void jit_files_deinit(struct jit_files *files);
