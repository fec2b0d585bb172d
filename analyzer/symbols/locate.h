/* Finding the very file that was recorded. One whose identity differs is never handed out. */
#pragma once

#include "analyzer/input/recording.h"
#include "analyzer/machine/objects.h"
#include "analyzer/symbols/elf_file.h"
#include "analyzer/symbols/kernel_symbols.h"

#include <pthread.h>

struct symbol_options {
    const char *symfs, *kallsyms;
    string_vec debug_dirs;
};

/* Any number of threads may share one. */
struct locator {
    const struct recording *recording;
    const struct symbol_options *options;
    struct kernel_symbols kernel;

    pthread_mutex_t lock;
    bool has_index; /* of the files under --debug-dir, made when it is first needed */
    VEC(struct indexed_file {
        struct build_id build_id;
        char *path;
    })
    index;
};

enum object_status {
    STATUS_NO_FILE, /* it is not that kind of object */
    STATUS_FOUND,
    STATUS_MISSING,
    STATUS_MISMATCH, /* another file is at its path */
};

struct object_files {
    enum object_status status;
    struct elf_file code;  /* open if it was found */
    struct elf_file debug; /* its separate debug file, if it is stripped and has one */
};

void locator_init(struct locator *locator, const struct recording *recording,
                  const struct symbol_options *options);
void locator_deinit(struct locator *locator);

void locate_object(struct locator *locator, const struct object *object,
                   struct object_files *files);
void object_files_close(struct object_files *files);
