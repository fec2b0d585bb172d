/*
 * Copies in memory of the sections of an ELF file that will be used. Touching the mapping of a file
 * that has shrunk raises SIGBUS, which a library cannot handle; a copy's mapping is safe.
 */
#pragma once

#include "analyzer/symbols/elf_file.h"
#include "common/error.h"

#include <pthread.h>

typedef bool section_test(const char *name);

/*
 * As elf_file_map(), but it maps a copy, in which other sections read as zeros. After an error, the
 * file is as it was.
 */
MUST_CHECK struct error *elf_copy_map(struct elf_file *file, section_test *is_wanted);

/* The copies that are in use, so that threads share them. A zeroed one is empty. Thread-safe. */
struct elf_copies {
    pthread_mutex_t lock;
    struct elf_copy *first;
};

/* As elf_copy_map(), always with the same test. Release `*copy`, also after an error. */
MUST_CHECK struct error *elf_copies_map(struct elf_copies *copies, struct elf_file *file,
                                        section_test *is_wanted, struct elf_copy **copy);
/* `copy` may be NULL. Its mappings stay usable. */
void elf_copy_release(struct elf_copy *copy);

/* Puts a copy in place of the mapping of a file that libdw opened itself. False if it has shrunk.
 */
bool elf_copy_over_mapping(Elf *elf);
