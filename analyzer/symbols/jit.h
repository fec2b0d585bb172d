/*
 * Names and unwind rules of generated code, from each process's perf map and jitdump. The logs of a
 * PID are read when the first of its addresses that may be such code is sampled. Thread-safe.
 */
#pragma once

#include "analyzer/input/recording.h"
#include "analyzer/machine/machine.h"
#include "analyzer/symbols/jit_code.h"
#include "analyzer/symbols/locate.h"
#include "analyzer/unwind/unwinder.h"
#include "common/sort.h"

#include <pthread.h>
#include <sys/stat.h>

struct jit_file {
    struct jit_log log;
    struct jit_index *index; /* of a large one, whose `log` then has no code; or NULL */
    char *name;              /* that it has, or would have, in a recording */
    char *path;              /* where it was read, if not there */
    struct stat status;      /* of that */
};

/* One of the processes that had a PID. */
struct jit_process {
    uint64_t since_ns, until_ns;
    runtime_set runtimes;
    bool may_generate_code;
    struct jit_file dump, map;
};

/* What the large logs of one PID say of the addresses that were sampled. Under the jit's lock. */
struct jit_excerpts {
    struct intern numbers; /* by index and address */
    VEC(struct jit_excerpt *) all;
    keyed_vec by_entry; /* of those with entries: the first, and the excerpt's number */
    uint32_t entry_count;
};

/* The code of all the processes that had one PID. It does not change once it is handed out. */
struct jit_code {
    int32_t pid;
    struct jit_entries entries;
    struct jit_excerpts *excerpts; /* NULL unless a log is large; their entries come after those */
    VEC(struct jit_process) processes; /* in order; there is at least one */
    bool has_log;
    char *complaint; /* why a log was not used, and what would help; or NULL */
};

struct jit {
    const struct recording *recording;
    const struct machine *machine;
    struct locator *locator;
    const char *symfs;
    pthread_mutex_t lock;
    struct map64 numbers; /* by pid */
    VEC(struct jit_code *) codes;
    struct map64 statuses;     /* by object */
    struct map64 rule_numbers; /* by the offset of a frame */
    VEC(struct unwind_rule *) rules;
    /* The runtimes of the processes whose generated code was sampled, and had no log. */
    _Atomic runtime_set unlogged_runtimes;
};

const struct jit_code *jit_code_of(struct jit *jit, int32_t pid);
/* Whether a file is ELF, and at hand. A log may name the code in any other. */
enum object_status jit_status_of_file(struct jit *jit, uint32_t object);
/*
 * Gives the `offset` of a frame in OBJECT_JIT, if the address had a name at that time: in the
 * process's own logs, or in those of the one that it was forked from.
 */
bool jit_find(struct jit *jit, const struct jit_code *code, const struct lineage *lineage,
              uint64_t address, uint64_t time_ns, uint64_t *frame_offset);
/* The name behind such an offset, and how far into the function it is. */
const char *jit_name_of(struct jit *jit, uint64_t frame_offset, uint64_t *offset);
/* Its unwind rule, which lives as long as `jit`; or NULL. */
const struct unwind_rule *jit_rule_of(struct jit *jit, const struct architecture *architecture,
                                      uint64_t frame_offset);
/* Appends the bytes of a log that was used. */
MUST_CHECK struct error *jit_read_file(const struct jit *jit, const struct jit_file *file,
                                       struct buf *bytes);
/* Says why logs were not used. No other thread may be using `jit`. */
void jit_warn(const struct jit *jit, struct warnings *warnings);
void jit_deinit(struct jit *jit);
