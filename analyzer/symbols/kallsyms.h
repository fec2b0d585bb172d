/* The kernel's symbols, from the text of /proc/kallsyms or System.map. */
#pragma once

#include "analyzer/symbols/symbol_table.h"
#include "common/buf.h"
#include "common/intern.h"

/* A zeroed one is empty. */
struct kallsyms {
    struct buf text; /* the caller fills it; names point into it */
    struct symbol_table code, data;
    VEC(struct symbol) landmarks; /* _text, _etext and the like, which aliases may hide in `code` */
    struct intern groups;         /* "" for the kernel itself, then "[module]" and "[bpf]" */
};

/* Takes any line ending, and skips what is no symbol. Hidden addresses give an empty table. */
void kallsyms_parse(struct kallsyms *kallsyms, bool with_data);
/* Rewrites the text for a boot that had the kernel `slide` higher. Modules do not move with it, so
 * they and BPF programs are left out. */
void kallsyms_relocate(struct buf *text, uint64_t slide);
/* One of the landmarks, or NULL. */
const struct symbol *kallsyms_by_name(const struct kallsyms *kallsyms, const char *name);
void kallsyms_deinit(struct kallsyms *kallsyms);
