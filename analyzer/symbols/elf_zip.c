#include "analyzer/symbols/elf_rebuild.h"

#include "common/file.h"
#include "format/layout.h"

enum { SMALLEST_PAGE_BYTES = 4096 };
#define MAX_BYTES_BEFORE_CODE GIB

static bool has_magic(int fd, uint64_t offset, const char *magic)
{
    char bytes[SELFMAG];
    return read_fully_at(fd, bytes, SELFMAG, offset) == SELFMAG && !memcmp(bytes, magic, SELFMAG);
}

/* Moves the offsets in the headers, and returns where the last thing that they name ends. */
static uint64_t shift_headers(struct elf_file *member, uint64_t start)
{
    GElf_Ehdr header = member->header;
    uint64_t end = header.e_shoff + (uint64_t)header.e_shnum * header.e_shentsize;
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(member->elf, i, &segment); i++) {
        end = max_u64(end, segment.p_offset + segment.p_filesz);
        segment.p_offset += start;
        gelf_update_phdr(member->elf, i, &segment);
    }
    GElf_Shdr shifted;
    for (Elf_Scn *section = NULL;
         (section = elf_nextscn(member->elf, section)) && gelf_getshdr(section, &shifted);) {
        end = max_u64(end, shifted.sh_type == SHT_NOBITS ? 0 : shifted.sh_offset + shifted.sh_size);
        shifted.sh_offset += start;
        gelf_update_shdr(section, &shifted);
    }
    return end;
}

/* Writes the member's headers into an image that has the member at `start`. */
static bool write_headers(const struct elf_file *member, uint64_t start, struct buf *image)
{
    GElf_Ehdr header = member->header;
    bool is_64 = header.e_ident[EI_CLASS] == ELFCLASS64;
    header.e_phoff += start;
    header.e_shoff += header.e_shoff ? start : 0;
    Elf *elf = member->elf;
    bool is_whole =
        gelf_update_ehdr(elf, &header) &&
        elf_write_at(member, image, 0, is_64 ? (void *)elf64_getehdr(elf) : elf32_getehdr(elf),
                     ELF_T_EHDR, 1) &&
        elf_write_at(member, image, header.e_phoff,
                     is_64 ? (void *)elf64_getphdr(elf) : elf32_getphdr(elf), ELF_T_PHDR,
                     header.e_phnum);
    for (size_t i = 1; is_whole && i < header.e_shnum; i++) {
        Elf_Scn *section = elf_getscn(elf, i);
        is_whole = elf_write_at(member, image, header.e_shoff + i * header.e_shentsize,
                                is_64 ? (void *)elf64_getshdr(section) : elf32_getshdr(section),
                                ELF_T_SHDR, 1);
    }
    return is_whole;
}

/* Only a member that is stored as it is can be mapped, so the zip's directory is not needed. */
bool elf_open_in_zip(struct elf_file *file, const char *name, int fd, uint64_t code_offset)
{
    struct stat status;
    if (fstat(fd, &status) < 0 || code_offset >= (uint64_t)status.st_size ||
        !has_magic(fd, 0, "PK\3\4"))
        return false;
    uint64_t start = code_offset - code_offset % SMALLEST_PAGE_BYTES;
    while (start && code_offset - start < MAX_BYTES_BEFORE_CODE && !has_magic(fd, start, ELFMAG))
        start -= SMALLEST_PAGE_BYTES;
    uint64_t left_bytes = (uint64_t)status.st_size - start;
    AUTO(elf_file_close) struct elf_file member = {0};
    if (!start || !elf_file_open_part(&member, name, fd, start, left_bytes))
        return false;
    uint64_t size_bytes = shift_headers(&member, start);
    if (size_bytes > left_bytes || code_offset - start >= size_bytes ||
        start + size_bytes > MAX_OBJECT_BYTES)
        return false;
    /* The zeros before the member are never touched, and so take no memory. */
    AUTO(buf_deinit)
    struct buf image = {must_calloc(start + size_bytes, 1), start + size_bytes, start + size_bytes};
    if (read_fully_at(fd, image.data + start, size_bytes, start) != (int64_t)size_bytes ||
        !write_headers(&member, start, &image) || !elf_file_adopt(file, name, &image))
        return false;
    file->status = status;
    return true;
}
