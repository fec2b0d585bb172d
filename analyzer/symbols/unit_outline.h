/*
 * Where the functions and the scopes of one DWARF unit are. Nearly all of a unit describes types,
 * and libdw takes many times as long to step over those as one pass over the bytes does.
 */
#pragma once

#include <elfutils/libdw.h>

#include "common/vec.h"

/* An entry that has children. Offsets are those that dwarf_offdie() takes. */
struct outline_scope {
    uint64_t start, end;
    uint32_t parent; /* or NO_ID */
};

struct unit_outline {
    Dwarf *dwarf;
    u64_vec functions;                /* the offsets of those with code, however they are nested */
    VEC(struct outline_scope) scopes; /* in order; the first is the unit */
};

/* Of a damaged unit, it reads what comes before the damage. */
void unit_outline_read(struct unit_outline *outline, Dwarf_Die *unit);
/* The nearest scope around one of the unit's entries, other than a block or the unit. */
bool unit_outline_scope_of(const struct unit_outline *outline, Dwarf_Die *die, Dwarf_Die *scope);
void unit_outline_deinit(struct unit_outline *outline);
