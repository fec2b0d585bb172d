/* The places where files are looked for: in the recording, and by build-id. */
#pragma once

#include "analyzer/input/recording.h"
#include "analyzer/machine/objects.h"
#include "analyzer/symbols/debuginfod.h"
#include "analyzer/symbols/elf_file.h"
#include "analyzer/symbols/inflated.h"
#include "analyzer/symbols/kernel_symbols.h"
#include "analyzer/symbols/unpacked.h"

#include <pthread.h>

#define SYSTEM_DEBUG_DIR "/usr/lib/debug"

struct symbol_options {
    const char *symfs, *kallsyms;
    string_vec debug_dirs;
    enum choice demangles;
};

/* Any number of threads may share one. */
struct locator {
    const struct recording *recording;
    const struct symbol_options *options;
    struct kernel_symbols kernel;
    struct debuginfod debuginfod;
    struct unpacked_files unpacked;
    struct inflated_sections inflated;

    pthread_mutex_t lock;
    bool has_index; /* of the files under --debug-dir, made when it is first needed */
    VEC(struct indexed_file {
        struct build_id build_id;
        char *path;
    })
    index;
};

void locator_init(struct locator *locator, const struct recording *recording,
                  const struct symbol_options *options);
void locator_deinit(struct locator *locator);

/* "objects/KEY/PART", for the caller to free. */
char *object_kept_name(const struct object *object, const char *part);
/* Opens a file of the recording. */
bool locate_stored(struct locator *locator, const char *name, struct elf_file *file);
/* Appends the local files that may have this build-id. */
void locate_by_build_id(struct locator *locator, const struct build_id *id, string_vec *paths);
/* Opens a copy in the recording. */
bool locate_kept(struct locator *locator, const struct object *object, const char *part,
                 struct elf_file *file);
