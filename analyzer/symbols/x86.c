#include "analyzer/symbols/x86.h"

#include "common/base.h"

#include <Zydis/Zydis.h>
#include <stdio.h>
#include <string.h>

static bool is_classic(const ZydisDecodedInstruction *decoded)
{
    switch (decoded->meta.isa_ext) {
    case ZYDIS_ISA_EXT_BASE:
    case ZYDIS_ISA_EXT_LONGMODE:
    case ZYDIS_ISA_EXT_X87:
    case ZYDIS_ISA_EXT_MMX:
    case ZYDIS_ISA_EXT_SSE:
    case ZYDIS_ISA_EXT_SSE2:
    case ZYDIS_ISA_EXT_SSE3:
    case ZYDIS_ISA_EXT_SSSE3:
    case ZYDIS_ISA_EXT_SSE4:
    case ZYDIS_ISA_EXT_AVX:
    case ZYDIS_ISA_EXT_AVX2:
    case ZYDIS_ISA_EXT_FMA:
    case ZYDIS_ISA_EXT_BMI1:
    case ZYDIS_ISA_EXT_BMI2:
    case ZYDIS_ISA_EXT_LZCNT:
    case ZYDIS_ISA_EXT_MOVBE:
    case ZYDIS_ISA_EXT_ADOX_ADCX:
        return true;
    default:
        return false;
    }
}

static void init_formatter(ZydisFormatter *formatter, bool is_intel)
{
    static const ZydisFormatterProperty turned_off[] = {
        ZYDIS_FORMATTER_PROP_HEX_UPPERCASE, ZYDIS_FORMATTER_PROP_ADDR_PADDING_ABSOLUTE,
        ZYDIS_FORMATTER_PROP_ADDR_PADDING_RELATIVE, ZYDIS_FORMATTER_PROP_DISP_PADDING,
        ZYDIS_FORMATTER_PROP_IMM_PADDING};
    ZydisFormatterInit(formatter,
                       is_intel ? ZYDIS_FORMATTER_STYLE_INTEL : ZYDIS_FORMATTER_STYLE_ATT);
    for (size_t i = 0; i < ARRAY_SIZE(turned_off); i++)
        ZydisFormatterSetProperty(formatter, turned_off[i], 0);
    ZydisFormatterSetProperty(formatter, ZYDIS_FORMATTER_PROP_FORCE_RELATIVE_RIPREL, ZYAN_TRUE);
    ZydisFormatterSetProperty(formatter, ZYDIS_FORMATTER_PROP_FORCE_SIZE, is_intel);
}

bool x86_decode(struct x86_dialect dialect, const uint8_t *bytes, size_t size_bytes, uint64_t svma,
                struct x86_instruction *instruction)
{
    ZydisDecoder decoder;
    ZydisFormatter formatter;
    ZydisDecodedInstruction decoded;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    ZydisDecoderInit(&decoder,
                     dialect.is_64_bit ? ZYDIS_MACHINE_MODE_LONG_64 : ZYDIS_MACHINE_MODE_LEGACY_32,
                     dialect.is_64_bit ? ZYDIS_STACK_WIDTH_64 : ZYDIS_STACK_WIDTH_32);
    /* Knights Corner's encodings overlap those of later extensions. */
    if (ZYAN_FAILED(ZydisDecoderDecodeFull(&decoder, bytes, size_bytes, &decoded, operands)) ||
        decoded.meta.isa_ext == ZYDIS_ISA_EXT_KNC || decoded.meta.isa_ext == ZYDIS_ISA_EXT_KNCE ||
        decoded.meta.isa_ext == ZYDIS_ISA_EXT_KNCV)
        return false;
    instruction->size_bytes = decoded.length;
    instruction->is_classic = is_classic(&decoded);
    init_formatter(&formatter, dialect.is_intel);
    char text[sizeof(instruction->operands)];
    if (ZYAN_FAILED(ZydisFormatterFormatInstruction(&formatter, &decoded, operands,
                                                    decoded.operand_count_visible, text,
                                                    sizeof(text), svma, NULL)))
        return false;
    /* Zydis gives vector instructions a size suffix, which assemblers have only for conversions. */
    bool is_plain = decoded.encoding != ZYDIS_INSTRUCTION_ENCODING_LEGACY &&
                    decoded.meta.category != ZYDIS_CATEGORY_CONVERT;
    int length = (int)strcspn(text, " ");
    snprintf(instruction->operands, sizeof(instruction->operands), "%s",
             text + length + (text[length] != 0));
    text[length] = 0;
    snprintf(instruction->mnemonic, sizeof(instruction->mnemonic), "%.31s",
             is_plain ? ZydisMnemonicGetString(decoded.mnemonic) : text);
    return true;
}
