/* An object's DWARF, from wherever it is, opened for one thread. */
#pragma once

#include <elfutils/libdw.h>

#include "analyzer/symbols/locate.h"
#include "common/cursor.h"
#include "common/map64.h"

struct debug_info {
    struct object_files files;
    struct elf_file shared_file;
    Dwarf *dwarf, *shared; /* the first is NULL if there is none that can be used */
    struct cursor line_section;
    struct elf_copy *copy, *shared_copy;
    inflated_vec inflated;
    bool may_map;
    struct map64 split_is_safe; /* by the address of a split file's handle */
};

/* If there is DWARF that cannot be used, returns why, for the caller to free. */
char *debug_info_open(struct debug_info *info, const struct object *object,
                      struct locator *locator);
/*
 * Call it on a split unit before reading it, as libdw maps the file of one by itself. If it is
 * false, the unit must not be read.
 */
bool debug_info_secure_split(struct debug_info *info, Dwarf_Die *split);
/* The same for every unit. It fails as debug_info_open() does. */
char *debug_info_secure_all(struct debug_info *info);
void debug_info_close(struct debug_info *info);
