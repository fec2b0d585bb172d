#include "analyzer/unwind/x86_length.h"

enum { LONGEST_INSTRUCTION_BYTES = 15, REX_W = 8, REX_R = 4, REX_X = 2, REX_B = 1 };

/*
 * What follows each opcode. b, w and z: an immediate of one byte, of two, or as the operand size
 * says. m: a ModRM byte. B and Z: that and an immediate. e: three bytes. a: an address. v: an
 * immediate that may have eight bytes. p: it is a prefix. x: it is of no use to us.
 */
static const char one_byte_forms[] = "mmmmbz..mmmmbz.."
                                     "mmmmbz..mmmmbz.."
                                     "mmmmbzp.mmmmbzp."
                                     "mmmmbzp.mmmmbzp."
                                     "................"
                                     "................"
                                     "xxmmppppzZbB...."
                                     "bbbbbbbbbbbbbbbb"
                                     "BZBBmmmmmmmmmmmm"
                                     "..........x....."
                                     "aaaa....bz......"
                                     "bbbbbbbbvvvvvvvv"
                                     "BBw.mmBZe.xx.b.x"
                                     "mmmmbbx.mmmmmmmm"
                                     "bbbbbbbbzzxb...."
                                     "pxpp..mm......mm";
static const char two_byte_forms[] = "mmmmx.....x.xm.B"
                                     "mmmmmmmmmmmmmmmm"
                                     "mmmmxxxxmmmmmmmm"
                                     "......x.mxBxxxxx"
                                     "mmmmmmmmmmmmmmmm"
                                     "mmmmmmmmmmmmmmmm"
                                     "mmmmmmmmmmmmmmmm"
                                     "BBBBmmm.mmmmmmmm"
                                     "zzzzzzzzzzzzzzzz"
                                     "mmmmmmmmmmmmmmmm"
                                     "xx.mBmmmxx.mBmmm"
                                     "mmmmmmmmmxBmmmmm"
                                     "mmBmBBBm........"
                                     "mmmmmmmmmmmmmmmm"
                                     "mmmmmmmmmmmmmmmm"
                                     "mmmmmmmmmmmmmmmx";

static int64_t take_signed(struct cursor *code, size_t size_bytes)
{
    if (size_bytes == 1)
        return (int8_t)cursor_u8(code);
    if (size_bytes == 4)
        return (int32_t)cursor_u32(code);
    cursor_take(code, size_bytes);
    return 0;
}

static void take_operands(struct cursor *code, uint8_t rex, struct x86_parts *parts)
{
    uint8_t modrm = cursor_u8(code), mode = modrm >> 6, low = modrm & 7, high = rex & REX_B ? 8 : 0;
    parts->reg = (uint8_t)((modrm >> 3 & 7) | (rex & REX_R ? 8 : 0));
    if (mode == 3) {
        parts->direct = low | high;
        return;
    }
    bool has_index = false;
    if (low == 4) {
        uint8_t sib = cursor_u8(code);
        has_index = (sib >> 3 & 7) != 4 || (rex & REX_X);
        low = sib & 7;
    }
    bool has_base = mode || low != 5;
    parts->displacement = (int32_t)take_signed(code, mode == 1 ? 1 : mode || !has_base ? 4 : 0);
    if (has_base && !has_index)
        parts->base = low | high;
}

/* For what begins with C4, C5 or 62. */
static char take_vector_opcode(struct cursor *code, uint8_t first)
{
    uint8_t map = cursor_u8(code) & 7;
    map = first == 0xc5 ? 1 : map;
    cursor_take(code, first == 0x62 ? 2 : first == 0xc4);
    uint8_t opcode = cursor_u8(code);
    if (map == 1 && opcode == 0x77)
        return '.';
    return map == 3 || (map == 1 && two_byte_forms[opcode] == 'B') ? 'B' : 'm';
}

/* Returns the form of what follows. */
static char take_opcode(struct cursor *code, uint8_t first, bool is_64_bit, uint16_t *opcode)
{
    *opcode = X86_OTHER;
    if ((first == 0xc4 || first == 0xc5 || first == 0x62) && code->left &&
        (is_64_bit || *code->at >= 0xc0))
        return take_vector_opcode(code, first);
    if (first != 0x0f) {
        *opcode = first;
        return one_byte_forms[first];
    }
    uint8_t second = cursor_u8(code);
    if (second == 0x38 || second == 0x3a)
        cursor_u8(code);
    else
        *opcode = X86_TWO_BYTE + second;
    return two_byte_forms[second];
}

static size_t immediate_bytes(char form, bool is_64_bit, uint8_t rex, bool is_short)
{
    size_t usual = is_short && !(rex & REX_W) ? 2 : 4;
    /* clang-format off */
    switch (form) {
    case 'b': case 'B': return 1;
    case 'w': return 2;
    case 'e': return 3;
    case 'z': case 'Z': return usual;
    case 'v': return rex & REX_W ? 8 : usual;
    case 'a': return is_64_bit ? 8 : 4;
    default: return 0;
    }
    /* clang-format on */
}

bool x86_take_apart(struct cursor code, bool is_64_bit, struct x86_parts *parts)
{
    code.left = min_u64(code.left, LONGEST_INSTRUCTION_BYTES);
    code.swapped = HOST_IS_BIG_ENDIAN;
    size_t available = code.left;
    uint8_t first = cursor_u8(&code), rex = 0;
    bool is_short = false;
    for (; one_byte_forms[first] == 'p' || (is_64_bit && first >> 4 == 4);
         first = cursor_u8(&code)) {
        is_short |= first == 0x66;
        rex = first >> 4 == 4 ? first : 0;
    }
    *parts = (struct x86_parts){.reg = (uint8_t)((first & 7) | (rex & REX_B ? 8 : 0)),
                                .direct = X86_NO_REGISTER,
                                .base = X86_NO_REGISTER,
                                .is_word = is_64_bit ? (rex & REX_W) != 0 : !is_short};
    char form = take_opcode(&code, first, is_64_bit, &parts->opcode);
    if (form == 'm' || form == 'B' || form == 'Z')
        take_operands(&code, rex, parts);
    if ((first == 0xf6 || first == 0xf7) && parts->reg < 2) /* test, alone in its group */
        form = first == 0xf6 ? 'B' : 'Z';
    parts->immediate = take_signed(&code, immediate_bytes(form, is_64_bit, rex, is_short));
    parts->size_bytes = (uint8_t)(available - code.left);
    return form != 'x' && !code.overrun;
}
