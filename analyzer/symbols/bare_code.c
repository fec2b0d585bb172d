#include "analyzer/symbols/bare_code.h"

#include "analyzer/symbols/elf_symbols.h"
#include "common/file.h"

/* Code beyond this much is left by its frame pointers. */
#define BUDGET_BYTES (16 * MIB)

enum { FUNCTION_ALIGNMENT = 16 };

struct reader {
    const struct elf_file *file;
    struct symbol_table described;
    VEC(struct code_piece) pieces;
    uint64_t size_bytes, end_svma;
};

static void read_piece(struct reader *reader, uint64_t svma, uint64_t offset, uint64_t size_bytes)
{
    const struct elf_file *file = reader->file;
    size_bytes = min_u64(size_bytes, BUDGET_BYTES - reader->size_bytes);
    if (!size_bytes || svma < reader->end_svma)
        return;
    uint8_t *bytes = must_malloc(size_bytes);
    bool is_in_image = offset < file->image_bytes && size_bytes <= file->image_bytes - offset;
    if (is_in_image)
        memcpy(bytes, file->image + offset, size_bytes);
    if (!is_in_image && read_fully_at(file->fd, bytes, size_bytes, offset) != (ssize_t)size_bytes) {
        free(bytes);
        return;
    }
    vec_push(&reader->pieces, (struct code_piece){svma, size_bytes, bytes});
    reader->size_bytes += size_bytes;
    reader->end_svma = svma + size_bytes;
}

static void read_gaps(struct reader *reader, uint64_t svma, uint64_t offset, uint64_t size_bytes)
{
    uint64_t at = svma, end = svma + size_bytes;
    VEC_EACH (range, &reader->described) {
        if (range->end <= at || range->start >= end)
            continue;
        bool is_padding = range->start % FUNCTION_ALIGNMENT == 0 && at != svma &&
                          range->start - at < FUNCTION_ALIGNMENT;
        if (range->start > at && !is_padding)
            read_piece(reader, at, offset + (at - svma), range->start - at);
        at = range->end;
    }
    if (at < end)
        read_piece(reader, at, offset + (at - svma), end - at);
}

uint64_t bare_code_read(struct bare_code *code, const struct elf_file *file)
{
    struct reader reader = {.file = file};
    elf_load_function_ranges(file, &reader.described);
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));)
        if (gelf_getshdr(section, &header) && header.sh_type == SHT_PROGBITS &&
            (header.sh_flags & SHF_EXECINSTR))
            read_gaps(&reader, header.sh_addr, header.sh_offset, header.sh_size);
    vec_deinit(&reader.described);
    *code = (struct bare_code){reader.pieces.items, reader.pieces.count, file->header.e_entry,
                               elf_file_is_go(file)};
    return reader.size_bytes;
}

void bare_code_deinit(struct bare_code *code)
{
    for (size_t i = 0; i < code->piece_count; i++)
        free(code->pieces[i].bytes);
    free(code->pieces);
}

bool elf_file_is_go(const struct elf_file *file)
{
    GElf_Shdr header;
    return elf_file_section(file, ".go.buildinfo", &header) ||
           elf_file_section(file, ".gopclntab", &header);
}
