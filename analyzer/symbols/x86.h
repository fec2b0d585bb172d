/* One x86 instruction, by Zydis, which knows the extensions that capstone does not. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct x86_instruction {
    size_t size_bytes;
    bool is_classic; /* of AVX2 or older, which every version of capstone reads rightly */
    char mnemonic[32], operands[224]; /* a prefix counts as the mnemonic */
};

struct x86_dialect {
    bool is_64_bit, is_intel;
};

/* False if the bytes begin with no instruction that is known. */
bool x86_decode(struct x86_dialect dialect, const uint8_t *bytes, size_t size_bytes, uint64_t svma,
                struct x86_instruction *instruction);
