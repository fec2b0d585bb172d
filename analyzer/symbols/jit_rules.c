#include "analyzer/symbols/jit_rules.h"

#include "analyzer/symbols/object_rules.h"

enum { RBP = 6, RSP = 7, RIP = 16 };

/* clang-format off */
static const struct unwind_rule
    without_frame = {
        .return_register = RIP, .recipe_count = 1,
        .cfa = {.kind = RECIPE_REGISTER, .base = RSP, .offset = 8},
        .recipes = {{.target = RIP, .kind = RECIPE_AT_CFA, .offset = -8}}},
    with_padding = {
        .return_register = RIP, .recipe_count = 1,
        .cfa = {.kind = RECIPE_REGISTER, .base = RSP, .offset = 16},
        .recipes = {{.target = RIP, .kind = RECIPE_AT_CFA, .offset = -8}}},
    with_saved_rbp = {
        .return_register = RIP, .recipe_count = 2,
        .cfa = {.kind = RECIPE_REGISTER, .base = RSP, .offset = 16},
        .recipes = {{.target = RIP, .kind = RECIPE_AT_CFA, .offset = -8},
                    {.target = RBP, .kind = RECIPE_AT_CFA, .offset = -16}}};
/* clang-format on */

#define ENDBR "\xf3\x0f\x1e\xfa"
/* sub $8, %rsp; call *%rcx; add $8, %rsp; ret */
#define PADS "\x48\x83\xec\x08\xff\xd1\x48\x83\xc4\x08\xc3"
/* push %rbp; mov %rsp, %rbp; call *%rcx; pop %rbp; ret */
#define PUSHES "\x55\x48\x89\xe5\xff\xd1\x5d\xc3"

/* Each has its frame from an offset on, until its last instruction. */
static const struct trampoline {
    const char *code;
    size_t frame_offset;
    const struct unwind_rule *rule;
} trampolines[] = {
    {PADS, 4, &with_padding},
    {ENDBR PADS, 8, &with_padding},
    {PUSHES, 1, &with_saved_rbp},
    {ENDBR PUSHES, 5, &with_saved_rbp},
};

size_t trampoline_bytes(uint32_t trampoline)
{
    return strlen(trampolines[trampoline].code);
}

uint32_t trampoline_starting(const uint8_t *code, size_t size)
{
    for (uint32_t i = 0; i < ARRAY_SIZE(trampolines); i++) {
        size_t length = trampoline_bytes(i);
        if (size >= length && !memcmp(code, trampolines[i].code, length))
            return i;
    }
    return NO_ID;
}

uint32_t trampoline_of_size(uint64_t size)
{
    for (uint32_t i = 0; i < ARRAY_SIZE(trampolines); i++)
        if (size == trampoline_bytes(i))
            return i;
    return NO_ID;
}

const struct unwind_rule *trampoline_rule(const struct architecture *architecture,
                                          uint32_t trampoline, uint64_t offset)
{
    if (architecture->elf_machine != EM_X86_64 || trampoline >= ARRAY_SIZE(trampolines))
        return NULL;
    const struct trampoline *known = &trampolines[trampoline];
    size_t last = trampoline_bytes(trampoline) - 1;
    if (offset > last)
        return NULL;
    return offset >= known->frame_offset && offset < last ? known->rule : &without_frame;
}

/* libdw reads tables only from ELF files, so this is the least that makes one. */
struct wrapper {
    Elf64_Ehdr header;
    Elf64_Shdr sections[3];
    char names[16];
};

struct unwind_rule *rule_from_table(const struct architecture *architecture, const void *table,
                                    size_t table_bytes, uint64_t table_offset, uint64_t offset)
{
    const struct wrapper wrapper = {
        .header = {.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64,
                               HOST_IS_BIG_ENDIAN ? ELFDATA2MSB : ELFDATA2LSB, EV_CURRENT},
                   .e_type = ET_DYN,
                   .e_machine = architecture->elf_machine,
                   .e_version = EV_CURRENT,
                   .e_shoff = offsetof(struct wrapper, sections),
                   .e_ehsize = sizeof(Elf64_Ehdr),
                   .e_shentsize = sizeof(Elf64_Shdr),
                   .e_shnum = ARRAY_SIZE(wrapper.sections),
                   .e_shstrndx = 1},
        .sections = {[1] = {.sh_type = SHT_STRTAB,
                            .sh_offset = offsetof(struct wrapper, names),
                            .sh_size = sizeof(wrapper.names)},
                     [2] = {.sh_name = 1,
                            .sh_type = SHT_PROGBITS,
                            .sh_addr = table_offset,
                            .sh_offset = sizeof(wrapper),
                            .sh_size = table_bytes}},
        .names = "\0.eh_frame"};
    AUTO(buf_deinit) struct buf image = {0};
    buf_add(&image, &wrapper, sizeof(wrapper));
    buf_add(&image, table, table_bytes);
    elf_version(EV_CURRENT);
    Elf *elf = elf_memory(image.data, image.size);
    Dwarf_CFI *cfi = elf ? dwarf_getcfi_elf(elf) : NULL;
    struct unwind_rule *rule = rule_from_cfi(architecture, cfi, offset);
    dwarf_cfi_end(cfi);
    elf_end(elf);
    return rule;
}
