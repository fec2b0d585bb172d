/* The recorded kernel's symbols, loaded once for whoever needs them. Thread-safe. */
#pragma once

#include "analyzer/input/recording.h"
#include "analyzer/symbols/kallsyms.h"

#include <pthread.h>

struct kernel_symbols {
    const struct recording *recording;
    const char *given_path; /* --kallsyms, or NULL */
    bool with_data;

    pthread_mutex_t lock;
    bool is_loaded, is_stored; /* the second: in the recording */
    struct kallsyms table;
    char *source;              /* where they came from; NULL if there are none */
    uint64_t slide;            /* how far above the table's addresses the recorded kernel was */
    uint64_t relocation;       /* as `slide`, but already added to the table */
    const char *oversized;     /* what was passed over for its size, or NULL */
    bool given_is_refused;     /* it is of another kernel */
    bool may_be_of_other_boot; /* so modules and BPF programs may have been elsewhere */
};

void kernel_symbols_init(struct kernel_symbols *symbols, const struct recording *recording,
                         const char *given_path, bool with_data);
/* Only a file that the user gave can make it fail. */
MUST_CHECK struct error *kernel_symbols_load(struct kernel_symbols *symbols);
/* Says if the file that the user gave was refused or is of another boot, or ours is too large. */
void kernel_symbols_warn(const struct kernel_symbols *symbols, struct warnings *warnings);
const struct symbol *kernel_symbols_find(const struct kernel_symbols *symbols, uint64_t address,
                                         bool is_data);
void kernel_symbols_deinit(struct kernel_symbols *symbols);

/* Whether a perf.data says that it was made under the kernel that is running here. */
bool kernel_is_running_here(const struct features *features);
/* Where perf's cache would have an object, for the caller to free. */
char *perf_cache_path(const struct environment *environment, const struct build_id *id);
