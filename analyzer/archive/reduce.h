/* An ELF file with only what naming and unwinding need. */
#pragma once

#include "analyzer/input/blob.h"
#include "analyzer/symbols/elf_file.h"

/*
 * Its headers stay as they were, so offsets and addresses still convert; every other section
 * becomes NOBITS. False for a file that cannot be taken apart.
 */
bool elf_reduce(const struct elf_file *file, struct blob *reduced);
