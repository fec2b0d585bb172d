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
    bool is_loaded;
    struct kallsyms table;
    char *source; /* where they came from; NULL if there are none */
};

void kernel_symbols_init(struct kernel_symbols *symbols, const struct recording *recording,
                         const char *given_path, bool with_data);
/* Only a file that the user gave can make it fail. */
MUST_CHECK struct error *kernel_symbols_load(struct kernel_symbols *symbols);
void kernel_symbols_deinit(struct kernel_symbols *symbols);
