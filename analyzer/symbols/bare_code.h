/* Copies of the instructions of an ELF file that .eh_frame does not describe. */
#pragma once

#include "analyzer/symbols/elf_file.h"
#include "analyzer/unwind/inference.h"

/* Returns the memory that they take. Most of the padding between functions is left out. */
uint64_t bare_code_read(struct bare_code *code, const struct elf_file *file);
void bare_code_deinit(struct bare_code *code);

bool elf_file_is_go(const struct elf_file *file);
