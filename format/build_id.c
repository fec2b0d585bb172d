#include "format/build_id.h"

#include "common/file.h"
#include "common/text.h"

#include <link.h>
#include <stdio.h>
#include <sys/auxv.h>
#include <unistd.h>

enum { MAX_PROGRAM_HEADERS = 256, MAX_NOTE_BYTES = 8192 };

struct build_id build_id_from_bytes(const uint8_t *bytes, size_t size)
{
    struct build_id id = {.size = (uint32_t)min_u64(size, MAX_BUILD_ID_BYTES)};
    if (id.size)
        memcpy(id.bytes, bytes, id.size);
    return id;
}

struct build_id build_id_from_hex(const char *hex)
{
    uint8_t bytes[64];
    size_t size;
    return build_id_from_bytes(bytes,
                               text_parse_hex_bytes(hex, bytes, sizeof(bytes), &size) ? size : 0);
}

struct build_id build_id_from_notes(struct cursor notes, size_t alignment)
{
    const size_t total = notes.left;
    while (notes.left) {
        uint32_t name_size = cursor_u32(&notes), size = cursor_u32(&notes),
                 type = cursor_u32(&notes);
        const uint8_t *name = cursor_take(&notes, name_size);
        cursor_take(&notes, (notes.left - total) % alignment);
        const uint8_t *bytes = cursor_take(&notes, size);
        if (name && bytes && type == NT_GNU_BUILD_ID && name_size == 4 && !memcmp(name, "GNU", 4))
            return build_id_from_bytes(bytes, size);
        cursor_take(&notes, (notes.left - total) % alignment);
    }
    return (struct build_id){0};
}

static bool read_exactly(int fd, void *bytes, size_t size, uint64_t offset)
{
    return read_fully_at(fd, bytes, size, offset) == (int64_t)size;
}

/* Program header `index` of a file of either class, in the 64-bit form. False past the last. */
static bool read_segment(int fd, size_t index, Elf64_Phdr *segment)
{
    union {
        Elf32_Ehdr narrow;
        Elf64_Ehdr wide;
    } header;
    if (index >= MAX_PROGRAM_HEADERS || !read_exactly(fd, &header, sizeof(header), 0) ||
        memcmp(header.wide.e_ident, ELFMAG, SELFMAG) != 0)
        return false;
    if (header.wide.e_ident[EI_CLASS] == ELFCLASS64)
        return index < header.wide.e_phnum &&
               read_exactly(fd, segment, sizeof(*segment),
                            header.wide.e_phoff + index * sizeof(*segment));
    Elf32_Phdr narrow;
    if (index >= header.narrow.e_phnum ||
        !read_exactly(fd, &narrow, sizeof(narrow), header.narrow.e_phoff + index * sizeof(narrow)))
        return false;
    *segment = (Elf64_Phdr){narrow.p_type,  narrow.p_flags,  narrow.p_offset, narrow.p_vaddr,
                            narrow.p_paddr, narrow.p_filesz, narrow.p_memsz,  narrow.p_align};
    return true;
}

struct build_id build_id_from_elf(int fd)
{
    struct build_id id = {0};
    Elf64_Phdr segment;
    for (size_t i = 0; !id.size && read_segment(fd, i, &segment); i++) {
        uint8_t notes[MAX_NOTE_BYTES];
        size_t size = min_u64(segment.p_filesz, sizeof(notes));
        if (segment.p_type == PT_NOTE && read_exactly(fd, notes, size, segment.p_offset))
            id = build_id_from_notes(cursor_over(notes, size, false), segment.p_align == 8 ? 8 : 4);
    }
    return id;
}

bool elf_code_offset_at(int fd, uint64_t distance, uint64_t *file_offset)
{
    Elf64_Phdr segment;
    uint64_t base = UINT64_MAX;
    for (size_t i = 0; read_segment(fd, i, &segment); i++) {
        if (segment.p_type != PT_LOAD)
            continue;
        base = min_u64(base, segment.p_vaddr - segment.p_offset);
        uint64_t svma = base + distance,
                 first_page = segment.p_vaddr & ~((uint64_t)getpagesize() - 1);
        *file_offset = svma - segment.p_vaddr + segment.p_offset;
        if ((segment.p_flags & PF_X) && svma >= first_page &&
            svma < segment.p_vaddr + segment.p_memsz)
            return true;
    }
    return false;
}

struct build_id build_id_of_running_kernel(void)
{
    AUTO(buf_deinit) struct buf notes = {0};
    error_free(file_read("/sys/kernel/notes", MIB, &notes));
    return build_id_from_notes(cursor_over(notes.data, notes.size, false), 4);
}

const void *own_vdso(size_t *size_bytes)
{
    const ElfW(Ehdr) *image = (const void *)getauxval(AT_SYSINFO_EHDR); // NOLINT(*-int-to-ptr)
    /* The kernel maps the whole file, which ends with its section headers. */
    *size_bytes = image ? image->e_shoff + (size_t)image->e_shnum * image->e_shentsize : 0;
    return image;
}

struct build_id_text build_id_hex(const struct build_id *id)
{
    /* The keeper comes here for every map, too often for printf. */
    struct build_id_text hex = {0};
    for (size_t i = 0; i < 2 * (size_t)id->size; i++)
        hex.text[i] = "0123456789abcdef"[id->bytes[i / 2] >> (i % 2 ? 0 : 4) & 0xf];
    return hex;
}
