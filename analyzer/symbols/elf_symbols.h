/* The three things in an ELF file that say where functions are. Each fills an empty table. */
#pragma once

#include "analyzer/symbols/elf_file.h"
#include "analyzer/symbols/symbol_table.h"

/* Adds functions, or else variables, from SHT_SYMTAB or SHT_DYNSYM, without finishing the table. */
bool elf_add_symbols(const struct elf_file *file, uint32_t section_type, bool variables,
                     struct symbol_table *table);

/* Ends with NULL. */
extern const char *const plt_section_names[];

/* Each PLT stub, under the name of the function that it calls. `code` names IFUNC targets. */
void elf_load_plt(const struct elf_file *file, const struct symbol_table *code,
                  struct symbol_table *stubs);

/* The nameless ranges of .eh_frame, which stripping leaves. */
void elf_load_function_ranges(const struct elf_file *file, struct symbol_table *ranges);
