#include "analyzer/archive/reduce.h"

#include "analyzer/symbols/elf_symbols.h"
#include "analyzer/symbols/go_file.h"
#include "common/file.h"

#include <sys/mman.h>

static bool holds(const GElf_Shdr *header, uint64_t svma)
{
    return svma && (header->sh_flags & SHF_ALLOC) && svma - header->sh_addr < header->sh_size;
}

static bool is_needed(const GElf_Shdr *header, const char *name, const struct go_file *go)
{
    static const char *const names[] = {
        ".eh_frame",      ".eh_frame_hdr", ".debug_frame",  ".gnu_debugdata",
        ".gnu_debuglink", ".comment",      ".go.buildinfo", NULL};
    const char *const *lists[] = {names, plt_section_names};
    for (size_t i = 0; name && i < ARRAY_SIZE(lists); i++)
        for (const char *const *listed = lists[i]; *listed; listed++)
            if (!strcmp(name, *listed))
                return true;
    uint32_t type = header->sh_type;
    return type == SHT_SYMTAB || type == SHT_DYNSYM || type == SHT_STRTAB || type == SHT_NOTE ||
           (type == SHT_RELA && (header->sh_flags & SHF_ALLOC)) || holds(header, go->module_svma) ||
           holds(header, go->table_svma) || holds(header, go->function_data_svma);
}

static bool copy_section(Elf *from, Elf_Scn *section, size_t names, const struct go_file *go,
                         Elf *to)
{
    GElf_Shdr header;
    Elf_Scn *copy = elf_newscn(to);
    Elf_Data *data = copy ? elf_newdata(copy) : NULL;
    if (!data || !gelf_getshdr(section, &header))
        return false;
    const Elf_Data *contents =
        header.sh_type != SHT_NOBITS &&
                is_needed(&header, elf_strptr(from, names, header.sh_name), go)
            ? elf_rawdata(section, NULL)
            : NULL;
    if (!contents) {
        header.sh_type = SHT_NOBITS;
        header.sh_flags &= ~(GElf_Xword)SHF_COMPRESSED;
        header.sh_addralign = header.sh_entsize = 0;
    }
    *data = (Elf_Data){.d_buf = contents ? contents->d_buf : NULL,
                       .d_type = ELF_T_BYTE,
                       .d_version = EV_CURRENT,
                       .d_size = contents ? contents->d_size : header.sh_size,
                       .d_align = 1};
    return gelf_update_shdr(copy, &header);
}

static bool copy_file(const struct elf_file *file, Elf *to)
{
    size_t names, segment_count;
    GElf_Ehdr header = file->header;
    if (!to || elf_getshdrstrndx(file->elf, &names) != 0 || !names || names >= SHN_LORESERVE ||
        elf_getphdrnum(file->elf, &segment_count) != 0 ||
        !gelf_newehdr(to, gelf_getclass(file->elf)) || !gelf_update_ehdr(to, &header) ||
        (segment_count && !gelf_newphdr(to, segment_count)))
        return false;
    GElf_Phdr segment;
    for (int i = 0; (size_t)i < segment_count; i++)
        if (!gelf_getphdr(file->elf, i, &segment) || !gelf_update_phdr(to, i, &segment))
            return false;
    /* Where Go's own table is all that names its code. */
    struct go_file go;
    GElf_Shdr symbols;
    if (elf_file_section_of_type(file, SHT_SYMTAB, &symbols) || !go_file_open(&go, file, true))
        go = (struct go_file){0};
    for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));)
        if (!copy_section(file->elf, section, names, &go, to))
            return false;
    elf_flagelf(to, ELF_C_SET, ELF_F_PERMISSIVE);
    return true;
}

bool elf_reduce(const struct elf_file *file, struct blob *reduced)
{
    AUTO_CLOSE int fd = memfd_create("reduced", MFD_CLOEXEC);
    Elf *to = fd < 0 ? NULL : elf_begin(fd, ELF_C_WRITE, NULL);
    int64_t size = copy_file(file, to) ? elf_update(to, ELF_C_WRITE) : -1;
    elf_end(to);
    AUTO(buf_deinit) struct buf image = {0};
    if (size <= 0 || read_fully_at(fd, buf_room(&image, (size_t)size + 1), (size_t)size, 0) != size)
        return false;
    image.size = (size_t)size;
    *reduced = blob_of_buf(&image);
    return true;
}
