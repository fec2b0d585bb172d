#include "analyzer/symbols/disassembly.h"

#include <capstone/capstone.h>
#include <inttypes.h>

#include "analyzer/symbols/demangle.h"
#include "analyzer/symbols/x86.h"
#include "common/sort.h"
#include "common/text.h"

#define MAX_FUNCTION_BYTES (16 * MIB)

enum { BYTES_PER_LINE = 8 };

#if CS_NEXT_VERSION < 6
#define CS_ARCH_AARCH64 CS_ARCH_ARM64
#define CS_ARCH_SYSTEMZ CS_ARCH_SYSZ
#endif

static const struct instruction_set {
    uint16_t machine;
    cs_arch architecture;
    cs_mode mode_32, mode_64;
    uint8_t fixed_bytes; /* 0 if instructions differ in size */
    bool follows_byte_order;
} instruction_sets[] = {
    {EM_X86_64, CS_ARCH_X86, CS_MODE_64, CS_MODE_64, 0, false},
    {EM_386, CS_ARCH_X86, CS_MODE_32, CS_MODE_32, 0, false},
    {EM_AARCH64, CS_ARCH_AARCH64, CS_MODE_ARM, CS_MODE_ARM, 4, false},
    {EM_ARM, CS_ARCH_ARM, CS_MODE_ARM, CS_MODE_ARM, 4, false},
    {EM_PPC, CS_ARCH_PPC, CS_MODE_32, CS_MODE_32, 4, true},
    {EM_PPC64, CS_ARCH_PPC, CS_MODE_64, CS_MODE_64, 4, true},
    {EM_MIPS, CS_ARCH_MIPS, CS_MODE_MIPS32, CS_MODE_MIPS64, 4, true},
    {EM_S390, CS_ARCH_SYSTEMZ, CS_MODE_BIG_ENDIAN, CS_MODE_BIG_ENDIAN, 0, false},
    {EM_SPARCV9, CS_ARCH_SPARC, CS_MODE_V9, CS_MODE_V9, 4, true},
};

struct decoder {
    const struct disassembly_request *request;
    const struct instruction_set *set;
    csh handle;
    cs_insn *decoded;
    uint8_t fixed_bytes;
    bool *is_jumped_to; /* by offset in the function */
};

/* Arm marks a Thumb function by the low bit of its symbol. */
static bool is_thumb(const struct elf_file *file, uint64_t svma)
{
    GElf_Shdr header;
    GElf_Sym symbol;
    Elf_Scn *table = elf_file_section_of_type(file, SHT_SYMTAB, &header);
    Elf_Data *data =
        elf_getdata(table ? table : elf_file_section_of_type(file, SHT_DYNSYM, &header), NULL);
    for (int i = 0; data && gelf_getsym(data, i, &symbol); i++)
        if (GELF_ST_TYPE(symbol.st_info) == STT_FUNC && (symbol.st_value | 1) == (svma | 1))
            return symbol.st_value & 1;
    return file->header.e_entry & 1;
}

static struct error *decoder_init(struct decoder *decoder,
                                  const struct disassembly_request *request)
{
    csh *handle = &decoder->handle;
    const struct elf_file *file = &request->names->files.code;
    const GElf_Ehdr *header = &file->header;
    for (const struct instruction_set *set = instruction_sets;
         set < instruction_sets + ARRAY_SIZE(instruction_sets); set++) {
        if (set->machine != header->e_machine)
            continue;
        cs_mode mode = header->e_ident[EI_CLASS] == ELFCLASS64 ? set->mode_64 : set->mode_32;
        if (set->follows_byte_order && header->e_ident[EI_DATA] == ELFDATA2MSB)
            mode |= CS_MODE_BIG_ENDIAN;
        decoder->fixed_bytes = set->fixed_bytes;
        if (set->machine == EM_ARM && is_thumb(file, request->svma)) {
            mode |= CS_MODE_THUMB;
            decoder->fixed_bytes = 0;
        }
        if (cs_open(set->architecture, mode, handle) != CS_ERR_OK)
            break;
        cs_option(*handle, CS_OPT_DETAIL, CS_OPT_ON);
        if (set->architecture == CS_ARCH_X86 && !request->is_intel)
            cs_option(*handle, CS_OPT_SYNTAX, CS_OPT_SYNTAX_ATT);
        decoder->request = request;
        decoder->set = set;
        decoder->decoded = cs_malloc(*handle);
        decoder->is_jumped_to = must_alloc_table(request->size_bytes, sizeof(bool));
        return NULL;
    }
    return error_new(
        "this capstone cannot disassemble ELF machine %u; 'report -s srcline' gives its lines",
        header->e_machine);
}

static void decoder_deinit(struct decoder *decoder)
{
    free(decoder->is_jumped_to);
    cs_free(decoder->decoded, 1);
    cs_close(&decoder->handle);
}

static void name_target(const struct disassembly_request *request, uint64_t svma, struct buf *out)
{
    bool is_stub = false;
    const struct symbol *symbol = elf_names_function(request->names, svma, &is_stub);
    bool is_inside = svma > request->svma && svma - request->svma < request->size_bytes;
    if (!symbol && !is_inside)
        return;
    buf_add_string(out, " <");
    if (!is_inside)
        elf_names_describe(request->names, symbol, svma, is_stub, out);
    if (is_inside || svma != symbol->start)
        buf_printf(out, "+0x%" PRIx64, svma - (is_inside ? request->svma : symbol->start));
    buf_add_char(out, '>');
}

/* A call through a slot that the loader fills, as Rust and -fno-plt make them. */
static void name_slot(const struct disassembly_request *request, uint64_t slot, struct buf *out)
{
    const struct elf_file *file = &request->names->files.code;
    GElf_Shdr header, symbols_header;
    GElf_Rela relocation;
    GElf_Sym symbol;
    Elf_Data *data = elf_getdata(elf_file_section(file, ".rela.dyn", &header), NULL);
    Elf_Data *symbols =
        elf_getdata(elf_file_section_of_type(file, SHT_DYNSYM, &symbols_header), NULL);
    for (int i = 0; data && gelf_getrela(data, i, &relocation); i++) {
        if (relocation.r_offset != slot)
            continue;
        const char *name = GELF_R_SYM(relocation.r_info) &&
                                   gelf_getsym(symbols, (int)GELF_R_SYM(relocation.r_info), &symbol)
                               ? elf_strptr(file->elf, symbols_header.sh_link, symbol.st_name)
                               : NULL;
        if (name) {
            buf_add_string(out, " <");
            demangle(out, name);
            buf_add_char(out, '>');
        } else if (GELF_R_TYPE(relocation.r_info) == R_X86_64_RELATIVE) {
            name_target(request, (uint64_t)relocation.r_addend, out);
        }
        return;
    }
}

static void add_text(struct buf *out, const char *mnemonic, const char *operands)
{
    buf_printf(out, *operands ? "%-7s %s" : "%s", mnemonic, operands);
}

static void describe(struct decoder *decoder, struct buf *out)
{
    const struct disassembly_request *request = decoder->request;
    const cs_insn *decoded = decoder->decoded;
    csh handle = decoder->handle;
    add_text(out, decoded->mnemonic, decoded->op_str);
    if (!cs_insn_group(handle, decoded, CS_GRP_CALL) &&
        !cs_insn_group(handle, decoded, CS_GRP_JUMP) &&
        !cs_insn_group(handle, decoded, CS_GRP_BRANCH_RELATIVE) &&
        strcmp(decoded->mnemonic, "bl") != 0)
        return;
    const cs_x86_op *operand = &decoded->detail->x86.operands[0];
    const char *space = strrchr(decoded->op_str, ' '), *last = space ? space + 1 : decoded->op_str;
    uint64_t target;
    last += *last == '#';
    if (request->names->files.code.header.e_machine == EM_X86_64 && operand->type == X86_OP_MEM &&
        operand->mem.base == X86_REG_RIP) {
        name_slot(request, decoded->address + decoded->size + (uint64_t)operand->mem.disp, out);
    } else if (text_starts_with(last, "0x") && text_take_hex(&last, &target) && !*last) {
        name_target(request, target, out);
        if (target - request->svma < request->size_bytes)
            decoder->is_jumped_to[target - request->svma] = true;
    }
}

/* The size of the instruction that `bytes` begin with; 0 if there is none. */
static size_t read_by_capstone(struct decoder *decoder, const uint8_t *bytes, size_t size_bytes,
                               uint64_t svma)
{
    return cs_disasm_iter(decoder->handle, &bytes, &size_bytes, &svma, decoder->decoded)
               ? decoder->decoded->size
               : 0;
}

/*
 * On x86, capstone takes newer instructions for other ones, so Zydis says what each is. Capstone
 * still spells the classic ones, as its AT&T syntax is the nearer to the assembler's.
 */
static size_t add_instruction(struct decoder *decoder, const uint8_t *bytes, size_t size_bytes,
                              uint64_t svma, struct buf *out)
{
    size_t size = read_by_capstone(decoder, bytes, size_bytes, svma);
    if (decoder->set->architecture == CS_ARCH_X86) {
        struct x86_dialect dialect = {decoder->set->machine == EM_X86_64,
                                      decoder->request->is_intel};
        struct x86_instruction x86;
        if (!x86_decode(dialect, bytes, size_bytes, svma, &x86))
            return 0;
        if (!x86.is_classic || x86.size_bytes != size) {
            add_text(out, x86.mnemonic, x86.operands);
            return x86.size_bytes;
        }
    }
    if (size)
        describe(decoder, out);
    return size;
}

/*
 * Where instructions differ in size, the one after an unknown one could begin anywhere, and a guess
 * would invent some. So bytes go on to a place that was sampled (`limit`) or that is jumped to.
 */
static uint64_t end_of_unknown(const struct decoder *decoder, uint64_t at, uint64_t limit)
{
    if (decoder->fixed_bytes)
        return min_u64(at + decoder->fixed_bytes, limit);
    for (at++; at < limit && !decoder->is_jumped_to[at];)
        at++;
    return at;
}

struct error *disassemble(const struct disassembly_request *request, instruction_vec *instructions)
{
    const struct elf_file *file = &request->names->files.code;
    if (request->size_bytes > MAX_FUNCTION_BYTES)
        return error_new("its code is larger than 16 MiB; 'report -s srcline' gives its lines");
    Elf_Data *code = elf_file_has_code(file)
                         ? elf_getdata_rawchunk(file->elf, (int64_t)request->file_offset,
                                                request->size_bytes, ELF_T_BYTE)
                         : NULL;
    if (!code || !code->d_buf)
        return error_new("only its symbols are at hand; give the binary with --symfs or "
                         "--debug-dir, or pack the archive with --objects=full");
    struct decoder decoder;
    TRY(decoder_init(&decoder, request));
    AUTO(buf_deinit) struct buf text = {0};
    for (uint64_t at = 0, unknown_end = 0; at < request->size_bytes;) {
        uint64_t svma = request->svma + at, limit = request->size_bytes;
        size_t next = vec_count_up_to(request->boundaries, svma);
        if (next < request->boundaries->count)
            limit = min_u64(limit, request->boundaries->items[next] - request->svma);
        const uint8_t *bytes = (const uint8_t *)code->d_buf + at;
        size_t size =
            at < unknown_end ? 0 : add_instruction(&decoder, bytes, limit - at, svma, &text);
        if (!size) {
            if (at >= unknown_end)
                unknown_end = end_of_unknown(&decoder, at, limit);
            size = min_u64(unknown_end - at, BYTES_PER_LINE);
            buf_add_string(&text, ".byte   ");
            text_add_hex_bytes(&text, bytes, size);
        }
        at += size;
        vec_push(instructions, (struct instruction){svma, buf_take(&text)});
    }
    decoder_deinit(&decoder);
    return NULL;
}

void instruction_vec_deinit(instruction_vec *instructions)
{
    VEC_EACH (instruction, instructions)
        free(instruction->text);
    vec_deinit(instructions);
}
