/* From a symbol to the name that a programmer knows. Thread-safe. */
#pragma once

#include "common/buf.h"

/* Appends C++ and Rust names demangled, without parameters, hash or symbol version. */
void demangle(struct buf *out, const char *symbol);
/* Without what compilers add to the clones and parts of a function: ".isra.0", ".cold" and so on.
 */
size_t stable_name_length(const char *name);
