/*
 * Names of generated code, from a process's perf-PID.map or jitdump. A process's files are read
 * when its first anonymous address is sampled. Thread-safe.
 */
#pragma once

#include "analyzer/input/recording.h"
#include "analyzer/machine/machine.h"

#include <pthread.h>
#include <sys/stat.h>

/* One process's code through time. It does not change once it is handed out. */
struct jit_code {
    int32_t pid;
    struct intern names;
    VEC(struct jit_version {
        uint64_t since_ns;
        struct map_tree *tree; /* a map's `object` is its name */
    })
    versions;
    bool is_dump, is_stored; /* the second: in the recording */
    char *source;            /* NULL if the process has no such file */
    struct stat status;      /* of a source that is not in the recording */
    char *complaint;         /* why a log was not used, and what would help; or NULL */
};

struct jit {
    const struct recording *recording;
    const struct machine *machine;
    const char *symfs;
    pthread_mutex_t lock;
    struct map64 numbers; /* by pid */
    VEC(struct jit_code *) processes;
};

const struct jit_code *jit_code_of(struct jit *jit, int32_t pid);
/* Gives the `offset` of a frame in OBJECT_JIT, if the address had a name at that time. */
bool jit_code_find(const struct jit_code *code, uint64_t address, uint64_t time_ns,
                   uint64_t *frame_offset);
/* The name behind such an offset, and how far into the function it is. */
const char *jit_name_of(struct jit *jit, uint64_t frame_offset, uint64_t *offset);
/* Appends the log that `code` came from. */
MUST_CHECK struct error *jit_read_source(const struct jit *jit, const struct jit_code *code,
                                         struct buf *bytes);
/* Says why logs were not used. No other thread may be using `jit`. */
void jit_warn(const struct jit *jit, struct warnings *warnings);
void jit_deinit(struct jit *jit);

/* The two formats. `text` is cut up. Without `use_times`, the last name of an address holds for all
 * time. */
void jit_parse_map(struct jit_code *code, char *text);
void jit_parse_dump(struct jit_code *code, const struct buf *bytes, bool use_times);
void jit_code_deinit(struct jit_code *code);
