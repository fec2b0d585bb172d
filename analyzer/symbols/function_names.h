/* What reports call a function that DWARF describes. For one thread at a time. */
#pragma once

#include <elfutils/libdw.h>

#include "analyzer/symbols/unit_outline.h"
#include "common/buf.h"
#include "common/map64.h"
#include "common/vec.h"

/* DWARF has no links to parents, so the outlines of units are kept. A zeroed one is empty. */
struct function_names {
    struct map64 numbers; /* by a unit's address in memory */
    VEC(struct unit_outline) outlines;
    bool stay_mangled; /* those that DWARF has a mangled name for */
};

/* Whether the functions of a unit are known by their namespaces and classes too. */
bool unit_has_scopes(Dwarf_Die *unit);
/* Follows a copy of a function, or a definition, back to where it is first declared. */
Dwarf_Die declaration_of(Dwarf_Die die);
/* A unit's outline. It moves when a name is added, but its lists do not. */
const struct unit_outline *function_names_outline(struct function_names *names, Dwarf_Die *unit);
/* Appends the name, if there is one. */
void function_names_add(struct function_names *names, Dwarf_Die *function, bool with_scopes,
                        struct buf *out);
void function_names_deinit(struct function_names *names);
