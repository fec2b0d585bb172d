/* An archive's manifest: what it should hold, and what could not be packed. */
#pragma once

#include "common/json.h"

enum objects_mode { OBJECTS_FULL, OBJECTS_SYMBOLS, OBJECTS_NONE };

struct manifest_file {
    char *name; /* as it is stored, with any .zst */
    uint64_t size_bytes;
    bool has_checksum; /* a .zst has its own */
    uint32_t checksum;
    uint64_t mtime_ns; /* of the file that it is a copy of, or 0 */
};

/* A zeroed one is empty. */
struct manifest {
    enum objects_mode objects;
    VEC(struct manifest_file) files;
    json_t *absent; /* by the name that an object would have had: its `path` and `status` */
};

bool objects_mode_parse(const char *text, enum objects_mode *mode);
void manifest_add_absent(struct manifest *manifest, const char *name, const char *path,
                         bool is_mismatch);
/* Whether another file was at an absent object's path when the archive was made. */
bool manifest_was_mismatch(const struct manifest *manifest, const char *name);
/* `name` may lack the .zst. 0 if it is not known. */
uint64_t manifest_mtime_of(const struct manifest *manifest, const char *name);
void manifest_format(const struct manifest *manifest, struct buf *out);
MUST_CHECK struct error *manifest_parse(const struct buf *text, struct manifest *manifest);
void manifest_deinit(struct manifest *manifest);
