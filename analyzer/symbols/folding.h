/*
 * Compilers and linkers fold functions whose code is the same into one, whose samples then cannot
 * be told apart. That is unlike an alias, which is one more name for one function.
 */
#pragma once

#include "analyzer/symbols/elf_names.h"

struct folding {
    uint64_t svma;
    const struct symbol *symbol;
    char *others; /* the names that were folded with it, as a list for people; or NULL */
};

typedef VEC(struct folding) folding_vec;

/*
 * Fills in `others`, for functions that are in the order of their addresses. Without a `locator`
 * to find DWARF with, it goes by the symbols alone.
 */
void find_folded(const struct elf_names *names, struct locator *locator, folding_vec *functions);
void folding_vec_deinit(folding_vec *functions);
