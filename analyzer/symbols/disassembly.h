/*
 * A function's instructions as text, with the targets of its calls and jumps named. What cannot be
 * decoded is shown as bytes.
 */
#pragma once

#include "analyzer/symbols/elf_names.h"

struct instruction {
    uint64_t svma;
    char *text;
};
typedef VEC(struct instruction) instruction_vec;

struct disassembly_request {
    struct elf_names *names;
    uint64_t file_offset, svma, size_bytes;
    const u64_vec *boundaries; /* ascending addresses at which an instruction is known to start */
    bool is_intel;
};

MUST_CHECK struct error *disassemble(const struct disassembly_request *request,
                                     instruction_vec *instructions);
void instruction_vec_deinit(instruction_vec *instructions);
