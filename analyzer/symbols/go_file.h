/* Finding Go's table in an ELF file. What is found lasts until the file is closed or mapped. */
#pragma once

#include "analyzer/symbols/elf_file.h"
#include "analyzer/symbols/go_table.h"
#include "analyzer/symbols/symbol_table.h"

struct go_file {
    struct go_table table;
    /* Where all that was read lies; the last is 0 if the inlined calls were not found. */
    uint64_t module_svma, table_svma, function_data_svma;
};

bool elf_is_go(const struct elf_file *file);
bool go_file_open(struct go_file *go, const struct elf_file *file, bool with_inlined);
/* Adds the functions, if it is Go's, without finishing the table. */
void elf_add_go_symbols(const struct elf_file *file, struct symbol_table *table);
