/* A program or library on this machine, opened to find the places in it that can be probed. */
#pragma once

#include "analyzer/probes/loaded.h"
#include "analyzer/symbols/debug_info.h"
#include "analyzer/symbols/symbol_table.h"

struct binary {
    struct recording recording; /* the locator wants one, for its environment */
    struct symbol_options options;
    struct locator locator;
    struct object object;
    struct object_files files;
    struct symbol_table symbols; /* unsorted, with all their aliases */
    struct debug_info info;
    char *problem; /* with the DWARF, or NULL */
};

/*
 * `name` is a path, one of `loaded`, a program on PATH, or a library of the system such as "libc",
 * in that order. Start with a zeroed one.
 */
MUST_CHECK struct error *binary_open(struct binary *binary, const char *name,
                                     const struct loaded_files *loaded,
                                     const struct environment *environment);
void binary_close(struct binary *binary);
bool binary_file_offset(const struct binary *binary, uint64_t svma, uint64_t *offset);
/* Whether the functions that it does not export have names. */
bool binary_has_all_symbols(const struct binary *binary);
/* Fails, with the reason, unless it has DWARF. */
MUST_CHECK struct error *binary_need_dwarf(const struct binary *binary);
