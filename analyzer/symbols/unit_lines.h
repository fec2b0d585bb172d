/*
 * The line table of one compilation unit, without the code that the linker dropped.
 *
 * A linker leaves the debug information of dropped code in place, and moves it to a tombstone
 * address such as 0, from where it may reach over live code. libdw sorts all rows into one list, in
 * which the two cannot be told apart. So a table that has a tombstone is decoded again here.
 */
#pragma once

#include <elfutils/libdw.h>

#include "common/cursor.h"
#include "common/vec.h"

struct line_row {
    uint64_t svma;
    const char *path; /* borrowed from libdw; may be NULL */
    int line, column;
    bool is_statement, is_end;
};

/* Set the first two fields, and zero the rest. It is read when it is first needed. */
struct unit_lines {
    Dwarf_Die unit;        /* for split DWARF, the skeleton */
    struct cursor section; /* .debug_line */

    bool is_loaded, knows_reach;
    uint64_t dropped_reach; /* the unit's dropped ranges lie below this */
    size_t count;
    Dwarf_Lines *whole; /* NULL if `live` stands in for it */
    VEC(struct ordered_row {
        uint64_t order;
        struct line_row row;
    })
    live;
};

/* 0 and 1, or the two highest addresses of either width. */
static inline bool is_tombstone(uint64_t svma)
{
    return svma + 2 < 4 || svma >> 1 == UINT32_MAX >> 1;
}

/* Rows are in the order of their addresses. */
size_t unit_lines_count(struct unit_lines *lines);
struct line_row unit_lines_row(const struct unit_lines *lines, size_t index);
bool unit_lines_find(struct unit_lines *lines, uint64_t svma, struct line_row *row);
/* Whether a DW_TAG_subprogram of this unit has ranges, but no code in the file. */
bool unit_lines_lack_function(struct unit_lines *lines, Dwarf_Die *function);
void unit_lines_deinit(struct unit_lines *lines);
