/*
 * Unwind rules for generated code. Some comes with a table. Python's comes in trampolines: copies
 * of a few instructions, one for each function, that only call the interpreter. Those of x86-64 are
 * known here by heart, since not all have a frame pointer. No I/O.
 */
#pragma once

#include "analyzer/unwind/unwinder.h"

enum { MAX_TRAMPOLINE_BYTES = 15 };

/* Which trampoline these bytes begin with, or NO_ID. */
uint32_t trampoline_starting(const uint8_t *code, size_t size);
/* The same, for code that is known to be one. No two are equally long. */
uint32_t trampoline_of_size(uint64_t size);
size_t trampoline_bytes(uint32_t trampoline);
/* NULL beyond its end, and on other architectures. */
const struct unwind_rule *trampoline_rule(const struct architecture *architecture,
                                          uint32_t trampoline, uint64_t offset);

/*
 * The rule at `offset` in some code, from an .eh_frame that lies at `table_offset` from the code's
 * start; or NULL. The caller frees it.
 */
struct unwind_rule *rule_from_table(const struct architecture *architecture, const void *table,
                                    size_t table_bytes, uint64_t table_offset, uint64_t offset);
