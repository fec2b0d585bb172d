/*
 * The compressed sections of ELF files, decompressed ahead of libdw. Distributions compress their
 * debug files, and libdw would spend most of a short report in zlib. libdeflate takes a third of
 * that. Many builds of libdw lack zstd altogether. A section that fails here is left for libdw to
 * judge.
 */
#pragma once

#include "analyzer/symbols/elf_copy.h"

enum { COMPRESSED_WITH_ZSTD = 2 };

/*
 * One copy of each section, however many threads read it. A copy outlives its last user until
 * another is made, as a file is often opened again at once. A zeroed one is empty. Thread-safe.
 */
struct inflated_sections {
    pthread_mutex_t lock;
    VEC(struct inflated_section *) all;
};

typedef VEC(struct inflated_section *) inflated_vec;

/* Gives a mapped file copies of its own. */
void elf_inflate_sections(struct elf_file *file);
/*
 * Gives it shared copies of the sections that are wanted, and hides its other compressed ones.
 * Threads that come at the same time each decompress another section. Release `held` once the file
 * is closed.
 */
void inflated_share(struct inflated_sections *sections, struct elf_file *file,
                    section_test *is_wanted, inflated_vec *held);
void inflated_release(inflated_vec *held);
/* Frees the copies that nobody holds. */
void inflated_trim(struct inflated_sections *sections);
