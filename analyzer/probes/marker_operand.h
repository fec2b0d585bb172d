/* The arguments of a marker, which its note gives as operands in the assembler's syntax. */
#pragma once

#include "analyzer/probes/operand.h"

struct marker_site {
    uint16_t machine;
    uint64_t svma, file_offset;
    const struct symbol_table *variables; /* unsorted */
};

/* Appends each argument's SIZE@OPERAND. */
void marker_split_arguments(const char *arguments, string_vec *words);
struct operand marker_operand(const struct marker_site *site, const char *word);
