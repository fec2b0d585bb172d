/* From a symbol to the name that a programmer knows. Thread-safe. */
#pragma once

#include "common/buf.h"

/* Whether it begins as the names of C++, Rust, D or OCaml do. */
bool is_mangled(const char *symbol);
/* Appends such a name demangled, without parameters or hash; and any name without its version. */
void demangle(struct buf *out, const char *symbol);
/* The same, or if it `stays_mangled` only without its version. */
void add_symbol_name(struct buf *out, const char *symbol, bool stays_mangled);
/* Without what compilers add to the clones and parts of a function: ".isra.0", ".cold" and so on.
 */
size_t stable_name_length(const char *name);
