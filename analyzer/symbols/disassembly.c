#include "analyzer/symbols/disassembly.h"

#include <capstone/capstone.h>
#include <inttypes.h>

#include "analyzer/symbols/demangle.h"
#include "common/sort.h"
#include "common/text.h"

#define MAX_FUNCTION_BYTES (16 * MIB)

static const struct instruction_set {
    uint16_t machine;
    cs_arch architecture;
    cs_mode mode_32, mode_64;
    uint8_t unit_bytes;
    bool follows_byte_order;
} instruction_sets[] = {
    {EM_X86_64, CS_ARCH_X86, CS_MODE_64, CS_MODE_64, 1, false},
    {EM_386, CS_ARCH_X86, CS_MODE_32, CS_MODE_32, 1, false},
    {EM_AARCH64, CS_ARCH_ARM64, CS_MODE_ARM, CS_MODE_ARM, 4, false},
    {EM_ARM, CS_ARCH_ARM, CS_MODE_ARM, CS_MODE_ARM, 2, false},
    {EM_PPC, CS_ARCH_PPC, CS_MODE_32, CS_MODE_32, 4, true},
    {EM_PPC64, CS_ARCH_PPC, CS_MODE_64, CS_MODE_64, 4, true},
    {EM_MIPS, CS_ARCH_MIPS, CS_MODE_MIPS32, CS_MODE_MIPS64, 4, true},
    {EM_S390, CS_ARCH_SYSZ, CS_MODE_BIG_ENDIAN, CS_MODE_BIG_ENDIAN, 2, false},
    {EM_SPARCV9, CS_ARCH_SPARC, CS_MODE_V9, CS_MODE_V9, 4, true},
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

static struct error *open_capstone(const struct disassembly_request *request, csh *handle,
                                   uint8_t *unit_bytes)
{
    const struct elf_file *file = &request->names->files.code;
    const GElf_Ehdr *header = &file->header;
    for (const struct instruction_set *set = instruction_sets;
         set < instruction_sets + ARRAY_SIZE(instruction_sets); set++) {
        if (set->machine != header->e_machine)
            continue;
        cs_mode mode = header->e_ident[EI_CLASS] == ELFCLASS64 ? set->mode_64 : set->mode_32;
        if (set->follows_byte_order && header->e_ident[EI_DATA] == ELFDATA2MSB)
            mode |= CS_MODE_BIG_ENDIAN;
        if (set->machine == EM_ARM && is_thumb(file, request->svma))
            mode |= CS_MODE_THUMB;
        if (cs_open(set->architecture, mode, handle) != CS_ERR_OK)
            break;
        cs_option(*handle, CS_OPT_DETAIL, CS_OPT_ON);
        if (set->architecture == CS_ARCH_X86 && !request->is_intel)
            cs_option(*handle, CS_OPT_SYNTAX, CS_OPT_SYNTAX_ATT);
        *unit_bytes = set->unit_bytes;
        return NULL;
    }
    return error_new(
        "this capstone cannot disassemble ELF machine %u; 'report -s srcline' gives its lines",
        header->e_machine);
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

static void describe(const struct disassembly_request *request, csh handle, const cs_insn *decoded,
                     struct buf *out)
{
    buf_printf(out, *decoded->op_str ? "%-7s %s" : "%s", decoded->mnemonic, decoded->op_str);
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
        operand->mem.base == X86_REG_RIP)
        name_slot(request, decoded->address + decoded->size + (uint64_t)operand->mem.disp, out);
    else if (text_starts_with(last, "0x") && text_take_hex(&last, &target) && !*last)
        name_target(request, target, out);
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
    csh handle;
    uint8_t unit_bytes = 1;
    TRY(open_capstone(request, &handle, &unit_bytes));
    cs_insn *decoded = cs_malloc(handle);
    AUTO(buf_deinit) struct buf text = {0};
    for (uint64_t at = 0; at < request->size_bytes;) {
        /* What capstone does not know must not throw it off past a sampled instruction. */
        uint64_t svma = request->svma + at, address = svma;
        size_t next = vec_count_up_to(request->boundaries, svma), left = request->size_bytes - at;
        left = next < request->boundaries->count
                   ? min_u64(left, request->boundaries->items[next] - svma)
                   : left;
        const uint8_t *bytes = (const uint8_t *)code->d_buf + at;
        if (cs_disasm_iter(handle, &bytes, &left, &address, decoded)) {
            describe(request, handle, decoded, &text);
            at += decoded->size;
        } else {
            buf_add_string(&text, ".byte   ");
            text_add_hex_bytes(&text, bytes, min_u64(unit_bytes, left));
            at += min_u64(unit_bytes, left);
        }
        vec_push(instructions, (struct instruction){svma, buf_take(&text)});
    }
    cs_free(decoded, 1);
    cs_close(&handle);
    return NULL;
}

void instruction_vec_deinit(instruction_vec *instructions)
{
    VEC_EACH (instruction, instructions)
        free(instruction->text);
    vec_deinit(instructions);
}
