/* Sets of CPU, process or thread numbers. A zeroed one is empty. */
#pragma once

#include "common/buf.h"
#include "common/error.h"
#include "common/vec.h"

struct idset {
    int32_t *items; /* ascending */
    size_t count, capacity;
};

enum { MAX_CPUS = 65536, MAX_PID = 4 * 1024 * 1024 };

void idset_add(struct idset *set, int32_t id);
bool idset_has(const struct idset *set, int32_t id);
/* Adds a list such as "0-3,8", whose members are below `limit`. Fails with a usage error. */
MUST_CHECK struct error *idset_parse(struct idset *set, const char *list, int32_t limit);
/* Appends the set in the same form. */
void idset_format(const struct idset *set, struct buf *out);
/* Adds the numbers that follow `prefix` in the names in a directory. */
void idset_add_directory(struct idset *set, const char *path, const char *prefix);
void idset_deinit(struct idset *set);
