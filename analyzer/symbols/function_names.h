/* What reports call a function that DWARF describes. For one thread at a time. */
#pragma once

#include <elfutils/libdw.h>

#include "common/buf.h"
#include "common/map64.h"
#include "common/vec.h"

struct scope_child {
    uint64_t address; /* of its description, in memory */
    Dwarf_Die die;
};

typedef VEC(struct scope_child) scope_children;

/* DWARF has no links to parents, so scopes that were searched are kept. A zeroed one is empty. */
struct function_names {
    struct map64 numbers; /* by a scope's address in memory */
    VEC(scope_children) scopes;
    bool stay_mangled; /* those that DWARF has a mangled name for */
};

/* Whether the functions of a unit are known by their namespaces and classes too. */
bool unit_has_scopes(Dwarf_Die *unit);
/* Follows a copy of a function, or a definition, back to where it is first declared. */
Dwarf_Die declaration_of(Dwarf_Die die);
/* Appends the name, if there is one. */
void function_names_add(struct function_names *names, Dwarf_Die *function, bool with_scopes,
                        struct buf *out);
void function_names_deinit(struct function_names *names);
