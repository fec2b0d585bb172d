/* The source files that debug information names. */
#pragma once

#include "analyzer/symbols/locate.h"

/* A zeroed one is empty. */
struct source_file {
    struct buf text;
    uint64_t mtime_ns; /* 0 if it is not known */
};

/* From the recording, under --symfs, or else at its path here. */
MUST_CHECK struct error *source_file_load(struct source_file *file, const struct locator *locator,
                                          const char *path);
/* `built_ns` is 0 if it is not known. */
bool source_is_newer(const struct source_file *file, uint64_t built_ns);
/* Its name in an archive, for the caller to free. No path leads out of sources/. */
char *source_stored_name(const char *path);
void source_file_deinit(struct source_file *file);
