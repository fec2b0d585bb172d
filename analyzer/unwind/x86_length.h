/* Takes an x86 instruction apart, as far as is needed to see its length and its registers. */
#pragma once

#include "common/cursor.h"

enum { X86_TWO_BYTE = 0x100, X86_OTHER = 0x200, X86_NO_REGISTER = 0xff };

/* Registers have the numbers of the encoding. */
struct x86_parts {
    uint16_t opcode; /* plus X86_TWO_BYTE after 0F; X86_OTHER for longer ones and for vectors */
    uint8_t size_bytes;
    uint8_t reg;    /* from the ModRM byte, or else from the opcode's low bits */
    uint8_t direct; /* the other operand, if it is a register */
    uint8_t base;   /* or if it is at a register plus `displacement` */
    bool is_word;   /* its operands are as wide as an address */
    int32_t displacement;
    int64_t immediate;
};

/* False if the bytes end first. It does not check that there is such an instruction. */
bool x86_take_apart(struct cursor code, bool is_64_bit, struct x86_parts *parts);
