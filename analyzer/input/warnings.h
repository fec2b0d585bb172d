/* Reasons to trust a result less, collected so that each is stated once. Not thread-safe. */
#pragma once

#include "common/vec.h"

struct warning {
    const char *code; /* stable, for scripts; docs/warnings.md lists them */
    char *message;
};

struct warnings {
    struct warning *items;
    size_t count, capacity;
};

void warn(struct warnings *warnings, const char *code, const char *format, ...) PRINTF_LIKE(3);
/* Appends copies. */
void warnings_add_all(struct warnings *warnings, const struct warnings *more);
/* Removes those whose codes begin so. */
void warnings_drop(struct warnings *warnings, const char *prefix);
void warnings_deinit(struct warnings *warnings);
