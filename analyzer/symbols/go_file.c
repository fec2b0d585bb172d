/*
 * The table's section has several names, or none after an external linker, and the table says
 * neither where the code nor where the inlined calls are. The runtime's `moduledata` has all three.
 */
#include "analyzer/symbols/go_file.h"

/* Its words. What lies between the text and the functions' data changes with most releases. */
enum {
    MODULE_TABLE = 0,
    MODULE_NAMES = 1,
    MODULE_NAMES_LENGTH = 2,
    MODULE_NAMES_CAPACITY = 3,
    MODULE_LOWEST = 20,
    MODULE_HIGHEST = 21,
    MODULE_TEXT = 22,
    MODULE_EARLIEST_FUNCTION_DATA = 38,
    MODULE_WORDS = 48,
};
enum { MAX_HEADER_BYTES = 256 };

bool elf_is_go(const struct elf_file *file)
{
    GElf_Shdr header;
    return elf_file_section(file, ".go.buildinfo", &header) ||
           elf_file_section(file, ".note.go.buildid", &header) ||
           elf_file_section(file, ".gopclntab", &header);
}

/* From an address to the end of its section. */
static struct cursor bytes_at(const struct elf_file *file, uint64_t svma)
{
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
        if (!gelf_getshdr(section, &header) || header.sh_type != SHT_PROGBITS ||
            !(header.sh_flags & SHF_ALLOC) || svma - header.sh_addr >= header.sh_size)
            continue;
        const Elf_Data *data = elf_getdata(section, NULL);
        struct cursor bytes = cursor_over(data ? data->d_buf : NULL, data ? data->d_size : 0,
                                          elf_file_is_swapped(file));
        cursor_take(&bytes, svma - header.sh_addr);
        return bytes;
    }
    return (struct cursor){0};
}

static size_t word_bytes_of(const struct elf_file *file)
{
    return file->header.e_ident[EI_CLASS] == ELFCLASS64 ? 8 : 4;
}

/* In position-independent code, a pointer may be only in its relocation. */
static void read_words(const struct elf_file *file, uint64_t svma, u64_vec *words)
{
    size_t word_bytes = word_bytes_of(file);
    for (struct cursor bytes = bytes_at(file, svma); bytes.left >= word_bytes;)
        vec_push(words, word_bytes == 8 ? cursor_u64(&bytes) : cursor_u32(&bytes));
    GElf_Shdr header;
    GElf_Rela relocation;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
        Elf_Data *data = gelf_getshdr(section, &header) && header.sh_type == SHT_RELA &&
                                 (header.sh_flags & SHF_ALLOC)
                             ? elf_getdata(section, NULL)
                             : NULL;
        for (int i = 0; data && gelf_getrela(data, i, &relocation); i++) {
            uint64_t index = (relocation.r_offset - svma) / word_bytes;
            if (index < words->count && !GELF_R_SYM(relocation.r_info))
                words->items[index] = (uint64_t)relocation.r_addend;
        }
    }
}

static bool open_module(struct go_file *go, const struct elf_file *file, const uint64_t *module,
                        bool with_inlined)
{
    struct go_table *table = &go->table;
    uint64_t header_bytes = module[MODULE_NAMES] - module[MODULE_TABLE];
    /* The ends disagree if a linker has put code of its own among Go's, and moved the rest. */
    if (!header_bytes || header_bytes > MAX_HEADER_BYTES || !module[MODULE_NAMES_LENGTH] ||
        module[MODULE_NAMES_LENGTH] != module[MODULE_NAMES_CAPACITY] ||
        !go_table_open(table, bytes_at(file, module[MODULE_TABLE]), module[MODULE_TEXT]) ||
        go_function_svma(table, 0) != module[MODULE_LOWEST] ||
        go_function_svma(table, table->function_count) - module[MODULE_HIGHEST] + 1 > 2)
        return false;
    go->table_svma = module[MODULE_TABLE];
    for (size_t i = MODULE_EARLIEST_FUNCTION_DATA;
         with_inlined && !go->function_data_svma && i < MODULE_WORDS; i++)
        if (go_table_adopt_function_data(table, bytes_at(file, module[i])))
            go->function_data_svma = module[i];
    return true;
}

static bool search_section(struct go_file *go, const struct elf_file *file, uint64_t svma,
                           bool with_inlined)
{
    AUTO(u64_vec_deinit) u64_vec words = {0};
    read_words(file, svma, &words);
    for (size_t i = 0; i + MODULE_WORDS <= words.count; i++) {
        go->module_svma = svma + i * word_bytes_of(file);
        if (open_module(go, file, words.items + i, with_inlined))
            return true;
    }
    return false;
}

bool go_file_open(struct go_file *go, const struct elf_file *file, bool with_inlined)
{
    *go = (struct go_file){0};
    if (!elf_is_go(file))
        return false;
    GElf_Shdr header;
    if (elf_file_section(file, ".go.module", &header) ||
        elf_file_section(file, ".noptrdata", &header))
        return search_section(go, file, header.sh_addr, with_inlined);
    for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));)
        if (gelf_getshdr(section, &header) && (header.sh_flags & SHF_WRITE) &&
            search_section(go, file, header.sh_addr, with_inlined))
            return true;
    return false;
}

void elf_add_go_symbols(const struct elf_file *file, struct symbol_table *table)
{
    struct go_file go;
    if (!go_file_open(&go, file, false))
        return;
    for (uint32_t i = 0; i < go.table.function_count; i++) {
        struct symbol symbol = {.start = go_function_svma(&go.table, i),
                                .end = go_function_svma(&go.table, i + 1),
                                .name = go_function_name(&go.table, i),
                                .binding = BINDING_GLOBAL};
        if (*symbol.name && symbol.start < symbol.end)
            vec_push(table, symbol);
    }
}
