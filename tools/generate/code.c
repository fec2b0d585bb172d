#include "tools/generate/code.h"

#include "common/map64.h"

#include <elf.h>
#include <inttypes.h>
#include <stdio.h>

struct image image_of(uint32_t number)
{
    struct image image = {.build_id.size = MAX_BUILD_ID_BYTES};
    const char *name = number == IMAGE_LOADER   ? "ld"
                       : number == IMAGE_LIBC   ? "libc"
                       : number == IMAGE_KERNEL ? "kernel"
                                                : NULL;
    bool is_program = number < PROGRAMS;
    if (name)
        snprintf(image.name.text, sizeof(image.name), "%s", name);
    else
        snprintf(image.name.text, sizeof(image.name), "%s%02u", is_program ? "app" : "lib",
                 number % PROGRAMS);
    snprintf(image.path.text, sizeof(image.path), "/generated/%s/%.8s%s",
             is_program ? "bin" : "lib", image.name.text, is_program ? "" : ".so");
    for (uint32_t i = 0; i < MAX_BUILD_ID_BYTES; i++)
        image.build_id.bytes[i] = (uint8_t)hash_u64((number + 1) << 8 | i);
    return image;
}

struct short_text function_name(const struct image *image, uint32_t function)
{
    struct short_text name;
    snprintf(name.text, sizeof(name), "%.8s_f%03u", image->name.text, function);
    return name;
}

enum { SECTION_NOTE = 1, SECTION_TEXT, SECTION_SYMBOLS, SECTION_STRINGS, SECTIONS };

struct elf_head {
    Elf64_Ehdr file;
    Elf64_Phdr segments[2];
    Elf64_Shdr sections[SECTIONS];
    struct {
        Elf64_Nhdr header;
        char owner[4];
        uint8_t id[MAX_BUILD_ID_BYTES];
    } note;
};

static uint32_t add_string(struct buf *strings, const char *text)
{
    uint32_t at = (uint32_t)strings->size;
    buf_add(strings, text, strlen(text) + 1);
    return at;
}

static Elf64_Ehdr file_header(void)
{
    return (Elf64_Ehdr){.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64,
                                    HOST_IS_BIG_ENDIAN ? ELFDATA2MSB : ELFDATA2LSB, EV_CURRENT},
                        .e_type = ET_DYN,
                        .e_machine = EM_X86_64,
                        .e_version = EV_CURRENT,
                        .e_entry = TEXT_OFFSET, /* function 0, where stacks end */
                        .e_phoff = offsetof(struct elf_head, segments),
                        .e_shoff = offsetof(struct elf_head, sections),
                        .e_ehsize = sizeof(Elf64_Ehdr),
                        .e_phentsize = sizeof(Elf64_Phdr),
                        .e_phnum = 2,
                        .e_shentsize = sizeof(Elf64_Shdr),
                        .e_shnum = SECTIONS,
                        .e_shstrndx = SECTION_STRINGS};
}

static Elf64_Shdr section(uint32_t name, uint32_t type, uint64_t flags, uint64_t at, uint64_t size)
{
    return (Elf64_Shdr){name, type, flags, flags ? at : 0, at, size, .sh_addralign = 4};
}

static Elf64_Phdr segment(uint32_t type, uint32_t flags, const Elf64_Shdr *of)
{
    return (Elf64_Phdr){type,        flags,       of->sh_offset, of->sh_addr,
                        of->sh_addr, of->sh_size, of->sh_size,   type == PT_LOAD ? 4096 : 4};
}

void image_format_elf(const struct image *image, struct buf *out)
{
    AUTO(buf_deinit) struct buf strings = {0};
    add_string(&strings, "");
    Elf64_Sym symbols[1 + FUNCTIONS] = {0};
    for (uint32_t i = 0; i < FUNCTIONS; i++)
        symbols[1 + i] = (Elf64_Sym){.st_name = add_string(&strings, function_name(image, i).text),
                                     .st_info = ELF64_ST_INFO(STB_GLOBAL, STT_FUNC),
                                     .st_shndx = SECTION_TEXT,
                                     .st_value = TEXT_OFFSET + i * FUNCTION_BYTES,
                                     .st_size = FUNCTION_BYTES};
    struct elf_head head = {.file = file_header(),
                            .note = {{4, MAX_BUILD_ID_BYTES, NT_GNU_BUILD_ID}, "GNU", {0}}};
    memcpy(head.note.id, image->build_id.bytes, MAX_BUILD_ID_BYTES);
    Elf64_Shdr *sections = head.sections;
    sections[SECTION_NOTE] = section(add_string(&strings, ".note.gnu.build-id"), SHT_NOTE,
                                     SHF_ALLOC, offsetof(struct elf_head, note), sizeof(head.note));
    sections[SECTION_TEXT] = section(add_string(&strings, ".text"), SHT_PROGBITS,
                                     SHF_ALLOC | SHF_EXECINSTR, TEXT_OFFSET, TEXT_BYTES);
    sections[SECTION_SYMBOLS] = section(add_string(&strings, ".symtab"), SHT_SYMTAB, 0,
                                        TEXT_OFFSET + TEXT_BYTES, sizeof(symbols));
    sections[SECTION_SYMBOLS].sh_link = SECTION_STRINGS;
    sections[SECTION_SYMBOLS].sh_info = 1;
    sections[SECTION_SYMBOLS].sh_entsize = sizeof(Elf64_Sym);
    uint32_t name = add_string(&strings, ".strtab");
    sections[SECTION_STRINGS] =
        section(name, SHT_STRTAB, 0, TEXT_OFFSET + TEXT_BYTES + sizeof(symbols), strings.size);
    head.segments[0] = segment(PT_LOAD, PF_R | PF_X, &sections[SECTION_TEXT]);
    head.segments[1] = segment(PT_NOTE, PF_R, &sections[SECTION_NOTE]);
    buf_add(out, &head, offsetof(struct elf_head, note) + sizeof(head.note));
    buf_fill(out, '\0', TEXT_OFFSET - out->size);
    buf_fill(out, '\x90', TEXT_BYTES);
    buf_add(out, symbols, sizeof(symbols));
    buf_add(out, strings.data, strings.size);
}

void kernel_format_symbols(struct buf *out)
{
    const struct image kernel = image_of(IMAGE_KERNEL);
    buf_printf(out, "%" PRIx64 " T _text\n", KERNEL_TEXT);
    for (uint64_t i = 0; i < FUNCTIONS; i++)
        buf_printf(out, "%" PRIx64 " T %s\n", KERNEL_TEXT + TEXT_OFFSET + i * FUNCTION_BYTES,
                   function_name(&kernel, (uint32_t)i).text);
    buf_printf(out, "%" PRIx64 " T _etext\n", KERNEL_TEXT + TEXT_OFFSET + TEXT_BYTES);
}
