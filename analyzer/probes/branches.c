#include "analyzer/probes/branches.h"

#include <Zydis/Zydis.h>

#include "common/cursor.h"

#define MAX_FUNCTION_BYTES (16 * MIB)

enum { X86_LOCK_PREFIX = 0xf0, AARCH64_INSTRUCTION_BYTES = 4 };

struct code_reader {
    struct cursor code;
    ZydisDecoder x86;
    ZydisRegister sum; /* that the last instruction added another register to */
};

/* A switch jumps through a table of addresses, or to the sum of a base and a table's entry. */
static bool is_switch(const struct code_reader *reader, const ZydisDecodedInstruction *jump,
                      const ZydisDecodedOperand *target)
{
    if (jump->attributes & ZYDIS_ATTRIB_HAS_NOTRACK)
        return true;
    return target->type == ZYDIS_OPERAND_TYPE_REGISTER && target->reg.value == reader->sum;
}

static bool read_x86(struct code_reader *reader, struct branch *branch)
{
    ZydisDecodedInstruction decoded;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    if (ZYAN_FAILED(ZydisDecoderDecodeFull(&reader->x86, reader->code.at, reader->code.left,
                                           &decoded, operands)))
        return false;
    cursor_take(&reader->code, decoded.length);
    branch->next_svma = branch->svma + decoded.length;
    branch->is_conditional = decoded.meta.category == ZYDIS_CATEGORY_COND_BR;
    bool is_jump = decoded.operand_count_visible &&
                   (branch->is_conditional || decoded.mnemonic == ZYDIS_MNEMONIC_JMP);
    if (decoded.mnemonic == ZYDIS_MNEMONIC_RET) {
        branch->kind = BRANCH_RETURN;
    } else if (is_jump && operands->type == ZYDIS_OPERAND_TYPE_IMMEDIATE) {
        branch->kind = BRANCH_DIRECT;
        branch->target_svma = branch->next_svma + operands->imm.value.u;
    } else if (is_jump && !is_switch(reader, &decoded, operands)) {
        branch->kind = BRANCH_INDIRECT;
    }
    reader->sum = decoded.mnemonic == ZYDIS_MNEMONIC_ADD &&
                          operands[0].type == ZYDIS_OPERAND_TYPE_REGISTER &&
                          operands[1].type == ZYDIS_OPERAND_TYPE_REGISTER
                      ? operands->reg.value
                      : ZYDIS_REGISTER_NONE;
    return true;
}

static bool read_aarch64(struct code_reader *reader, struct branch *branch)
{
    static const struct {
        uint32_t mask, bits;
        uint8_t shift, width; /* of the distance, in instructions */
    } jumps[] = {
        {0xfc000000, 0x14000000, 0, 26}, /* b */
        {0xff000000, 0x54000000, 5, 19}, /* b.COND */
        {0x7e000000, 0x34000000, 5, 19}, /* cbz, cbnz */
        {0x7e000000, 0x36000000, 5, 14}, /* tbz, tbnz */
    };
    uint32_t word = cursor_u32(&reader->code);
    branch->next_svma = branch->svma + AARCH64_INSTRUCTION_BYTES;
    if ((word & 0xfffff000) == 0xd65f0000) /* ret, retaa, retab */
        branch->kind = BRANCH_RETURN;
    else if ((word & 0xfefff000) == 0xd61f0000) /* br and its authenticating forms */
        branch->kind = BRANCH_INDIRECT;
    for (size_t i = 0; i < ARRAY_SIZE(jumps); i++) {
        if ((word & jumps[i].mask) != jumps[i].bits)
            continue;
        uint64_t sign = UINT64_C(1) << (jumps[i].width - 1),
                 distance = ((word >> jumps[i].shift & (2 * sign - 1)) ^ sign) - sign;
        branch->kind = BRANCH_DIRECT;
        branch->is_conditional = i > 0;
        branch->target_svma = branch->svma + AARCH64_INSTRUCTION_BYTES * distance;
    }
    return !reader->code.overrun;
}

bool branches_find(const struct binary *binary, uint64_t start_svma, uint64_t end_svma,
                   branch_vec *branches)
{
    uint16_t machine = binary->files.code.header.e_machine;
    uint64_t offset, size_bytes = end_svma - start_svma;
    Elf_Data *code =
        size_bytes <= MAX_FUNCTION_BYTES && binary_file_offset(binary, start_svma, &offset)
            ? elf_getdata_rawchunk(binary->files.code.elf, (int64_t)offset, size_bytes, ELF_T_BYTE)
            : NULL;
    if (!code || !code->d_buf || code->d_size < size_bytes)
        return false;
    struct code_reader reader = {.code = cursor_over(code->d_buf, size_bytes, HOST_IS_BIG_ENDIAN)};
    ZydisDecoderInit(&reader.x86,
                     machine == EM_386 ? ZYDIS_MACHINE_MODE_LEGACY_32 : ZYDIS_MACHINE_MODE_LONG_64,
                     machine == EM_386 ? ZYDIS_STACK_WIDTH_32 : ZYDIS_STACK_WIDTH_64);
    AUTO_FREE bool *is_start = must_calloc(size_bytes + 1, sizeof(bool));
    size_t first = branches->count;
    while (reader.code.left) {
        size_t at = size_bytes - reader.code.left;
        struct branch branch = {.svma = start_svma + at};
        is_start[at] = true;
        is_start[at + 1] = *reader.code.at == X86_LOCK_PREFIX; /* which may be jumped over */
        if (!(machine == EM_AARCH64 ? read_aarch64 : read_x86)(&reader, &branch))
            return false;
        if (branch.kind)
            vec_push(branches, branch);
    }
    for (size_t i = first; i < branches->count; i++) {
        uint64_t at = branches->items[i].target_svma - start_svma;
        if (branches->items[i].kind == BRANCH_DIRECT && at < size_bytes && !is_start[at])
            return false;
    }
    return true;
}
