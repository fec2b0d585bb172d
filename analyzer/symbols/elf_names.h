/* The names of the addresses in one ELF object. Each table is loaded when it is first needed. */
#pragma once

#include "analyzer/symbols/locate.h"
#include "analyzer/symbols/symbol_table.h"

struct lazy_table {
    struct symbol_table table;
    bool is_loaded;
};

/* For one thread at a time. */
struct elf_names {
    const struct object *object;
    bool stay_mangled;
    struct object_files files;
    struct lazy_table code, variables, stubs, ranges;
    struct symbol_table aliases; /* the other names of what is in `code` */
};

/* `files.status` tells whether it was found. */
void elf_names_open(struct elf_names *names, const struct object *object, struct locator *locator);
void elf_names_close(struct elf_names *names);
/* A symbol, a PLT stub, a nameless range, or NULL. */
const struct symbol *elf_names_function(struct elf_names *names, uint64_t svma, bool *is_stub);
/* Appends what reports call it. `symbol` may be NULL. */
void elf_names_describe(const struct elf_names *names, const struct symbol *symbol, uint64_t svma,
                        bool is_stub, struct buf *out);
