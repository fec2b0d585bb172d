/* Finding the very file that was recorded. One whose identity differs is never handed out. */
#pragma once

#include "analyzer/input/recording.h"
#include "analyzer/machine/objects.h"
#include "analyzer/symbols/debuginfod.h"
#include "analyzer/symbols/elf_file.h"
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
    STATUS_MISMATCH,  /* another file is at its path */
    STATUS_FORBIDDEN, /* this user may not read it */
    STATUS_NOT_ELF,   /* it is there, and is some other kind of file */
};

/* Whether there are symbols for it somewhere, but not at hand. */
static inline bool object_is_absent(enum object_status status)
{
    return status == STATUS_MISSING || status == STATUS_MISMATCH || status == STATUS_FORBIDDEN;
}

struct object_files {
    enum object_status status;
    struct elf_file code;     /* open if it was found */
    struct elf_file debug;    /* a separate file, if `code` lacks what is needed */
    bool is_debug_file_alone; /* `code` is only that */
    bool debug_is_partial;    /* it has only the symbols that .dynsym lacks */
};

enum need { NEED_CODE, NEED_SYMBOLS, NEED_DWARF };

void locator_init(struct locator *locator, const struct recording *recording,
                  const struct symbol_options *options);
void locator_deinit(struct locator *locator);

void locate_object(struct locator *locator, const struct object *object, enum need need,
                   struct object_files *files);
/* The same, for one whose file the caller has open as `fd`; or -1. */
void locate_opened_object(struct locator *locator, const struct object *object, int fd,
                          enum need need, struct object_files *files);
void object_files_close(struct object_files *files);
/* The dwz file that `user` links to. `link` is its path, or NULL if there is no link. */
bool locate_supplement(struct locator *locator, const struct elf_file *user, const char **link,
                       struct elf_file *file);
/* "objects/KEY/PART", for the caller to free. */
char *object_kept_name(const struct object *object, const char *part);
/* How a user can supply objects that were not found, of which some have a build-id or lack one. The
 * caller frees it. */
char *locate_advice(const struct locator *locator, bool some_have_id, bool some_lack_id);
/* When an object was built, or failing that, when it is known to have existed. 0 if neither. */
uint64_t locate_built_ns(const struct recording *recording, const struct object *object,
                         const struct elf_file *code);
bool elf_has_dwarf(const struct elf_file *file);

/* Shared by the parts of the locator. */

/* Appends the local files that may have this build-id. */
void locate_by_build_id(struct locator *locator, const struct build_id *id, string_vec *paths);
/* Opens a copy in the recording. */
bool locate_kept(struct locator *locator, const struct object *object, const char *part,
                 struct elf_file *file);
void locate_debug_file(struct locator *locator, const struct object *object, enum need need,
                       struct object_files *files);
