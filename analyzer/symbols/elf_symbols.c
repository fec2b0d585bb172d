#include "analyzer/symbols/elf_symbols.h"

#include "common/text.h"

static bool is_wanted(const GElf_Sym *symbol, const GElf_Shdr *section, bool variables)
{
    int type = GELF_ST_TYPE(symbol->st_info);
    if (variables)
        return type == STT_OBJECT && symbol->st_size;
    return type == STT_FUNC || type == STT_GNU_IFUNC ||
           (type == STT_NOTYPE && (section->sh_flags & SHF_EXECINSTR));
}

static enum binding binding_of(const GElf_Sym *symbol)
{
    int binding = GELF_ST_BIND(symbol->st_info);
    return binding == STB_LOCAL  ? BINDING_LOCAL
           : binding == STB_WEAK ? BINDING_WEAK
                                 : BINDING_GLOBAL;
}

bool elf_add_symbols(const struct elf_file *file, uint32_t section_type, bool variables,
                     struct symbol_table *table)
{
    GElf_Shdr header, home = {0};
    Elf_Scn *section = elf_file_section_of_type(file, section_type, &header);
    Elf_Data *symbols = section ? elf_getdata(section, NULL) : NULL;
    Elf_Data *strings = symbols ? elf_getdata(elf_getscn(file->elf, header.sh_link), NULL) : NULL;
    const char *names = strings ? strings->d_buf : NULL;
    if (!names || !strings->d_size || names[strings->d_size - 1])
        return false;
    GElf_Sym symbol;
    size_t home_index = SHN_UNDEF;
    for (int i = 1; gelf_getsym(symbols, i, &symbol); i++) {
        if (symbol.st_shndx == SHN_UNDEF || symbol.st_shndx == SHN_ABS ||
            symbol.st_name >= strings->d_size)
            continue;
        if (symbol.st_shndx != home_index &&
            !gelf_getshdr(elf_getscn(file->elf, symbol.st_shndx), &home))
            home = (GElf_Shdr){0};
        home_index = symbol.st_shndx;
        const char *name = names + symbol.st_name;
        /* $x and $d mark code and data on Arm; .L names are the assembler's own. */
        if (!is_wanted(&symbol, &home, variables) || !*name || *name == '$' ||
            (name[0] == '.' && name[1] == 'L'))
            continue;
        uint64_t start =
            symbol.st_value & ~(uint64_t)(!variables && file->header.e_machine == EM_ARM);
        /* Between two exported symbols lie functions that were stripped, so there it cannot reach
         * on. */
        uint64_t open_end = section_type == SHT_SYMTAB ? home.sh_addr + home.sh_size : start + 1;
        vec_push(table,
                 (struct symbol){.start = start,
                                 .end = symbol.st_size ? start + symbol.st_size : open_end,
                                 .name = name,
                                 .binding = binding_of(&symbol) & 3,
                                 .is_indirect = GELF_ST_TYPE(symbol.st_info) == STT_GNU_IFUNC,
                                 .is_open_ended = !symbol.st_size});
    }
    return true;
}
