/* An object's DWARF, from wherever it is, opened for one thread. */
#pragma once

#include <elfutils/libdw.h>

#include "analyzer/symbols/locate.h"

struct debug_info {
    struct object_files files;
    struct elf_file shared_file;
    Dwarf *dwarf, *shared; /* the first is NULL if there is none that can be used */
};

/* If there is DWARF that cannot be used, returns why, for the caller to free. */
char *debug_info_open(struct debug_info *info, const struct object *object,
                      struct locator *locator);
void debug_info_close(struct debug_info *info);
