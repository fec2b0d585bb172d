/* Finding what was stripped from an object: by build-id, by debuglink, or inside it. */
#pragma once

#include "analyzer/symbols/locator.h"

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

bool elf_has_dwarf(const struct elf_file *file);
/* Opens `files->debug`, if `files->code` lacks what is needed. */
void locate_debug_file(struct locator *locator, const struct object *object, enum need need,
                       struct object_files *files);
/* The dwz file that `user` links to. `link` is its path, or NULL if there is no link. */
bool locate_supplement(struct locator *locator, const struct elf_file *user, const char **link,
                       struct elf_file *file);
