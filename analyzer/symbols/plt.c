/*
 * Linkers lay out the PLT in many ways, but every stub jumps through a slot that a relocation
 * names. So we read the jump, and assume nothing about the order.
 */
#include "analyzer/symbols/elf_symbols.h"

#include "common/map64.h"

const char *const plt_section_names[] = {".plt", ".plt.sec", ".plt.got", ".iplt", NULL};

struct slots {
    struct map64 by_address;
    VEC(const char *) names;
};

static const char *target_of(const struct elf_file *file, const GElf_Shdr *header,
                             const GElf_Rela *relocation, const struct symbol_table *code)
{
    if (!GELF_R_SYM(relocation->r_info)) {
        uint64_t type = GELF_R_TYPE(relocation->r_info);
        bool is_ifunc = type == (file->header.e_machine == EM_AARCH64 ? R_AARCH64_IRELATIVE
                                                                      : R_X86_64_IRELATIVE);
        const struct symbol *ifunc =
            is_ifunc ? symbol_table_find(code, (uint64_t)relocation->r_addend) : NULL;
        return ifunc ? ifunc->name : NULL;
    }
    Elf_Scn *symbols = elf_getscn(file->elf, header->sh_link);
    GElf_Shdr symbols_header;
    GElf_Sym symbol;
    if (!gelf_getshdr(symbols, &symbols_header) ||
        !gelf_getsym(elf_getdata(symbols, NULL), (int)GELF_R_SYM(relocation->r_info), &symbol))
        return NULL;
    return elf_strptr(file->elf, symbols_header.sh_link, symbol.st_name);
}

static void read_slots(const struct elf_file *file, const struct symbol_table *code,
                       struct slots *slots)
{
    for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
        GElf_Shdr header;
        if (!gelf_getshdr(section, &header) || header.sh_type != SHT_RELA ||
            !(header.sh_flags & SHF_ALLOC))
            continue;
        Elf_Data *data = elf_getdata(section, NULL);
        GElf_Rela relocation;
        for (int i = 0; gelf_getrela(data, i, &relocation); i++) {
            const char *name = target_of(file, &header, &relocation, code);
            if (name && *name) {
                map64_set(&slots->by_address, relocation.r_offset, (uint32_t)slots->names.count);
                vec_push(&slots->names, name);
            }
        }
    }
}

/* The slot behind `jmp *OFFSET(%rip)`, if that is what starts at `code`. */
static uint64_t x86_64_slot(struct cursor code, uint64_t svma)
{
    bool is_jump = cursor_u16(&code) == 0x25ff;
    int32_t offset = (int32_t)cursor_u32(&code);
    return is_jump && !code.overrun ? svma + 6 + (uint64_t)(int64_t)offset : 0;
}

/* The slot behind `mov OFFSET(%rip), %r11`, with which lld's retpoline stubs begin. */
static uint64_t retpoline_slot(struct cursor code, uint64_t svma)
{
    bool is_load = cursor_u8(&code) == 0x4c && cursor_u16(&code) == 0x1d8b;
    int32_t offset = (int32_t)cursor_u32(&code);
    return is_load && !code.overrun ? svma + 7 + (uint64_t)(int64_t)offset : 0;
}

/* The slot behind `adrp x16, PAGE; ldr x17, [x16, OFFSET]`. */
static uint64_t aarch64_slot(struct cursor code, uint64_t svma)
{
    uint32_t adrp = cursor_u32(&code), ldr = cursor_u32(&code);
    if ((adrp & 0x9f00001f) != 0x90000010 || (ldr & 0xffc003ff) != 0xf9400211)
        return 0;
    int64_t pages = (int32_t)(((adrp >> 5 & 0x7ffff) << 2 | (adrp >> 29 & 3)) << 11) >> 11;
    return (svma & ~UINT64_C(0xfff)) + (uint64_t)(pages * 4096) + (uint64_t)(ldr >> 10 & 0xfff) * 8;
}

static void add_stubs(const struct elf_file *file, const char *section_name,
                      const struct slots *slots, struct symbol_table *stubs)
{
    GElf_Shdr header;
    Elf_Scn *section = elf_file_section(file, section_name, &header);
    const Elf_Data *data = section ? elf_getdata(section, NULL) : NULL;
    if (!data || !data->d_buf)
        return;
    bool is_arm = file->header.e_machine == EM_AARCH64;
    size_t first = stubs->count;
    for (size_t at = 0; at < data->d_size; at += is_arm ? 4 : 1) {
        struct cursor code =
            cursor_over((const uint8_t *)data->d_buf + at, data->d_size - at, HOST_IS_BIG_ENDIAN);
        uint64_t svma = header.sh_addr + at;
        uint64_t slot = is_arm ? aarch64_slot(code, svma) : x86_64_slot(code, svma);
        bool is_retpoline = !is_arm && !slot && at % 16 == 0;
        slot = is_retpoline ? retpoline_slot(code, svma) : slot;
        uint32_t index = slot ? map64_get(&slots->by_address, slot) : NO_ID;
        if (index == NO_ID)
            continue;
        /* Such stubs all leave through the code before the first of them. */
        if (is_retpoline && at && stubs->count == first)
            vec_push(stubs,
                     (struct symbol){.start = header.sh_addr, .end = svma, .name = "[retpoline]"});
        /* Before the jump may come a landing pad and, from mold, the stub's number. */
        uint64_t start = is_arm ? svma : svma - (at % 16 == 8 ? 0 : at % 16);
        vec_push(stubs, (struct symbol){.start = start,
                                        .end = min_u64(start + (is_arm         ? 24
                                                                : is_retpoline ? 32
                                                                               : 16),
                                                       header.sh_addr + data->d_size),
                                        .name = slots->names.items[index],
                                        .is_open_ended = true});
    }
}

void elf_load_plt(const struct elf_file *file, const struct symbol_table *code,
                  struct symbol_table *stubs)
{

    if (file->header.e_machine != EM_X86_64 && file->header.e_machine != EM_AARCH64)
        return;
    struct slots slots = {0};
    read_slots(file, code, &slots);
    for (size_t i = 0; slots.names.count && plt_section_names[i]; i++)
        add_stubs(file, plt_section_names[i], &slots, stubs);
    symbol_table_finish(stubs);
    map64_deinit(&slots.by_address);
    vec_deinit(&slots.names);
}
