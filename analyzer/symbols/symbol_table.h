/* Address ranges with names: from an ELF file, kallsyms or unwind tables. */
#pragma once

#include "common/vec.h"

enum binding { BINDING_LOCAL, BINDING_WEAK, BINDING_GLOBAL };

struct symbol {
    uint64_t start, end;
    const char *name;   /* borrowed; NULL for a function that is known only by its range */
    uint32_t enclosing; /* an earlier symbol that reaches past this one's start, or NO_ID */
    uint16_t group;     /* for kallsyms: which module */
    uint8_t binding : 7;
    uint8_t is_indirect : 1; /* an IFUNC: it only chooses the function */
    bool is_open_ended;      /* it has no size: it ends at the next symbol, or at `end` */
};

/* A zeroed one is empty. Push symbols, finish, then look up from any number of threads. */
struct symbol_table {
    struct symbol *items;
    size_t count, capacity;
};

/* Sorts, and keeps one name of each set of aliases, whatever their order was. */
void symbol_table_finish(struct symbol_table *table);
/* The same, and appends the names that are not kept to `aliases`, by address. */
void symbol_table_finish_with_aliases(struct symbol_table *table, struct symbol_table *aliases);
/* The innermost symbol over an address, or NULL. */
const struct symbol *symbol_table_find(const struct symbol_table *table, uint64_t address);
