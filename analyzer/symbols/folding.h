/*
 * Compilers and linkers fold functions whose code is the same into one, whose samples then cannot
 * be told apart. That is unlike an alias, which is one more name for one function.
 */
#pragma once

#include "analyzer/symbols/elf_names.h"

#define UNFOLDING_ADVICE                                                                        \
    "to tell them apart, link with --icf=none, and compile with gcc's -fno-ipa-icf or rustc's " \
    "-Zmerge-functions=disabled"

struct folding {
    uint64_t svma;
    const struct symbol *symbol;
    char *others; /* the names that were folded with it, as a list for people; or NULL */
};

typedef VEC(struct folding) folding_vec;

/*
 * Sorts the functions, keeps each once, and fills in `others`. Without a `locator` to find DWARF
 * with, it goes by the symbols alone.
 */
void find_folded(const struct elf_names *names, struct locator *locator, folding_vec *functions);
void folding_vec_deinit(folding_vec *functions);
