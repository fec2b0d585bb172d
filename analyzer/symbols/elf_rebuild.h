/*
 * Code that is not in an ordinary ELF file is made into one, in memory, with the same file offsets.
 * So naming, unwinding and archives need know nothing of it.
 */
#pragma once

#include "analyzer/symbols/elf_file.h"

/* If `file` has no section headers, gives it those that its segments imply. */
void elf_rebuild_sections(struct elf_file *file);
/* Opens the library that is stored, page-aligned, around `code_offset` in the zip file `fd`. */
bool elf_open_in_zip(struct elf_file *file, const char *name, int fd, uint64_t code_offset);

/* Shared by the two: writes libelf's structures in the byte order of `like`, if they fit. */
bool elf_write_at(const struct elf_file *like, struct buf *image, uint64_t offset, void *items,
                  Elf_Type type, size_t count);
