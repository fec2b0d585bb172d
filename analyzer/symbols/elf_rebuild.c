/* The loader needs no sections, so its own tables say where the symbols and the CFI are. */
#include "analyzer/symbols/elf_rebuild.h"

#include "common/file.h"
#include "format/layout.h"

#include <dwarf.h>

#define GO_MARK "\xff Go buildinf:"

enum { STRINGS_INDEX = 1, SYMBOLS_INDEX = 2, STUB_BYTES = 16 };

struct rebuilder {
    const struct elf_file *file;
    bool is_64;
    struct buf image, names;
    VEC(GElf_Shdr) sections;
    uint64_t tags[DT_NUM], gnu_hash;
};

bool elf_write_at(const struct elf_file *like, struct buf *image, uint64_t offset, void *items,
                  Elf_Type type, size_t count)
{
    size_t size_bytes = gelf_fsize(like->elf, type, count, EV_CURRENT);
    if (!items || offset > image->size || size_bytes > image->size - offset)
        return false;
    AUTO_FREE void *aligned = must_malloc(size_bytes + 1);
    Elf_Data from = {.d_buf = items, .d_type = type, .d_version = EV_CURRENT, .d_size = size_bytes},
             to = from;
    to.d_buf = aligned;
    if (!gelf_xlatetof(like->elf, &to, &from, like->header.e_ident[EI_DATA]))
        return false;
    memcpy(image->data + offset, aligned, size_bytes);
    return true;
}

/* From an address to the end of its segment. */
static struct cursor bytes_at(const struct rebuilder *rebuilder, uint64_t svma)
{
    VEC_EACH (segment, &rebuilder->file->segments) {
        if (svma - segment->p_vaddr >= segment->p_filesz)
            continue;
        struct cursor all = cursor_over(rebuilder->image.data, rebuilder->image.size,
                                        elf_file_is_swapped(rebuilder->file));
        cursor_take(&all, segment->p_offset);
        struct cursor bytes = cursor_slice(&all, segment->p_filesz);
        cursor_take(&bytes, svma - segment->p_vaddr);
        return bytes;
    }
    return (struct cursor){0};
}

static uint64_t take_word(const struct rebuilder *rebuilder, struct cursor *bytes)
{
    return rebuilder->is_64 ? cursor_u64(bytes) : cursor_u32(bytes);
}

/* What is not in the file becomes a section without contents, so the numbers of others hold. */
static GElf_Shdr *add_section(struct rebuilder *rebuilder, const char *name, uint32_t type,
                              uint64_t svma, uint64_t size_bytes)
{
    struct cursor bytes = bytes_at(rebuilder, svma);
    size_bytes = min_u64(size_bytes, bytes.left);
    vec_push(
        &rebuilder->sections,
        (GElf_Shdr){.sh_name = (uint32_t)rebuilder->names.size,
                    .sh_type = size_bytes ? type : SHT_NOBITS,
                    .sh_flags = SHF_ALLOC,
                    .sh_addr = svma,
                    .sh_offset =
                        size_bytes ? (uint64_t)((const char *)bytes.at - rebuilder->image.data) : 0,
                    .sh_size = size_bytes,
                    .sh_link = type == SHT_DYNSYM ? STRINGS_INDEX
                               : type == SHT_RELA ? SYMBOLS_INDEX
                                                  : 0,
                    .sh_addralign = 1});
    buf_add(&rebuilder->names, name, strlen(name) + 1);
    return vec_last(&rebuilder->sections);
}

static void read_tags(struct rebuilder *rebuilder, const GElf_Phdr *segment)
{
    struct cursor bytes = bytes_at(rebuilder, segment->p_vaddr);
    for (uint64_t tag; (tag = take_word(rebuilder, &bytes)) != DT_NULL;) {
        uint64_t value = take_word(rebuilder, &bytes);
        if (tag < DT_NUM)
            rebuilder->tags[tag] = value;
        else if (tag == DT_GNU_HASH)
            rebuilder->gnu_hash = value;
    }
}

/* Only the hash tables tell. GNU's has a word for each symbol, and marks the last of each chain. */
static uint64_t count_symbols(const struct rebuilder *rebuilder)
{
    struct cursor hash =
        bytes_at(rebuilder, rebuilder->gnu_hash ? rebuilder->gnu_hash : rebuilder->tags[DT_HASH]);
    uint32_t buckets = cursor_u32(&hash), first = cursor_u32(&hash), last = 0;
    if (!rebuilder->gnu_hash)
        return rebuilder->tags[DT_HASH] ? first : 0;
    cursor_take(&hash, 4 + (uint64_t)cursor_u32(&hash) * (rebuilder->is_64 ? 8 : 4));
    for (uint32_t i = 0; i < buckets && hash.left; i++)
        last = (uint32_t)max_u64(last, cursor_u32(&hash));
    if (last < first)
        return first;
    cursor_take(&hash, UINT64_C(4) * (last - first));
    while (hash.left && !(cursor_u32(&hash) & 1))
        last++;
    return last + UINT64_C(1);
}

/* Until the loader has filled it, each slot of x86-64 points into its own stub. */
static void add_stubs(struct rebuilder *rebuilder)
{
    struct cursor all = bytes_at(rebuilder, rebuilder->tags[DT_JMPREL]);
    uint64_t lowest = UINT64_MAX, highest = 0, count = 0;
    for (struct cursor entries = cursor_slice(&all, rebuilder->tags[DT_PLTRELSZ]); entries.left;
         count++) {
        struct cursor slot = bytes_at(rebuilder, cursor_u64(&entries));
        cursor_take(&entries, sizeof(Elf64_Rela) - 8);
        uint64_t stub = cursor_u64(&slot) / STUB_BYTES * STUB_BYTES;
        lowest = min_u64(lowest, stub);
        highest = max_u64(highest, stub);
    }
    if (lowest && count && highest - lowest == (count - 1) * STUB_BYTES)
        add_section(rebuilder, ".plt", SHT_PROGBITS, lowest, count * STUB_BYTES);
}

static void add_dynamic_sections(struct rebuilder *rebuilder)
{
    const uint64_t *tags = rebuilder->tags;
    add_section(rebuilder, ".dynstr", SHT_STRTAB, tags[DT_STRTAB], tags[DT_STRSZ]);
    add_section(rebuilder, ".dynsym", SHT_DYNSYM, tags[DT_SYMTAB],
                gelf_fsize(rebuilder->file->elf, ELF_T_SYM, count_symbols(rebuilder), EV_CURRENT));
    add_section(rebuilder, ".rela.dyn", SHT_RELA, tags[DT_RELA], tags[DT_RELASZ]);
    if (tags[DT_PLTREL] == DT_RELA)
        add_section(rebuilder, ".rela.plt", SHT_RELA, tags[DT_JMPREL], tags[DT_PLTRELSZ]);
    if (rebuilder->file->header.e_machine == EM_X86_64)
        add_stubs(rebuilder);
}

static void add_frame_sections(struct rebuilder *rebuilder, const GElf_Phdr *segment)
{
    struct cursor index = bytes_at(rebuilder, segment->p_vaddr);
    uint8_t version = cursor_u8(&index), encoding = cursor_u8(&index);
    if (version != 1 || encoding != (DW_EH_PE_pcrel | DW_EH_PE_sdata4))
        return;
    cursor_take(&index, 2);
    uint64_t svma = segment->p_vaddr + 4 + (uint64_t)(int32_t)cursor_u32(&index), size_bytes = 0;
    struct cursor entries = bytes_at(rebuilder, svma);
    for (uint32_t length; (length = cursor_u32(&entries)) && cursor_take(&entries, length);)
        size_bytes += UINT64_C(4) + length;
    add_section(rebuilder, ".eh_frame_hdr", SHT_PROGBITS, segment->p_vaddr, segment->p_filesz);
    add_section(rebuilder, ".eh_frame", SHT_PROGBITS, svma, size_bytes);
}

static void add_loaded_section(struct rebuilder *rebuilder, const GElf_Phdr *segment)
{
    bool is_code = segment->p_flags & PF_X, is_data = segment->p_flags & PF_W;
    add_section(rebuilder,
                is_code   ? ".text"
                : is_data ? ".data"
                          : ".rodata",
                SHT_PROGBITS, segment->p_vaddr, segment->p_filesz)
        ->sh_flags |= (is_code ? SHF_EXECINSTR : 0) | (is_data ? SHF_WRITE : 0);
    struct cursor bytes = bytes_at(rebuilder, segment->p_vaddr);
    const uint8_t *mark =
        is_data && bytes.left ? memmem(bytes.at, bytes.left, GO_MARK, strlen(GO_MARK)) : NULL;
    if (mark)
        add_section(rebuilder, ".go.buildinfo", SHT_PROGBITS,
                    segment->p_vaddr + (uint64_t)(mark - bytes.at), strlen(GO_MARK));
}

static void list_sections(struct rebuilder *rebuilder)
{
    GElf_Phdr segment;
    vec_push(&rebuilder->sections, (GElf_Shdr){0});
    buf_add_char(&rebuilder->names, '\0');
    for (int i = 0; gelf_getphdr(rebuilder->file->elf, i, &segment); i++)
        if (segment.p_type == PT_DYNAMIC)
            read_tags(rebuilder, &segment);
    add_dynamic_sections(rebuilder);
    for (int i = 0; gelf_getphdr(rebuilder->file->elf, i, &segment); i++) {
        if (segment.p_type == PT_GNU_EH_FRAME)
            add_frame_sections(rebuilder, &segment);
        else if (segment.p_type == PT_LOAD && segment.p_filesz)
            add_loaded_section(rebuilder, &segment);
        else if (segment.p_type == PT_NOTE)
            add_section(rebuilder, ".note", SHT_NOTE, segment.p_vaddr, segment.p_filesz)
                ->sh_addralign = segment.p_align;
    }
    GElf_Shdr *names = add_section(rebuilder, ".shstrtab", SHT_STRTAB, 0, 0);
    *names = (GElf_Shdr){.sh_name = names->sh_name,
                         .sh_type = SHT_STRTAB,
                         .sh_offset = rebuilder->image.size,
                         .sh_size = rebuilder->names.size,
                         .sh_addralign = 1};
    buf_add(&rebuilder->image, rebuilder->names.data, rebuilder->names.size);
}

static bool write_sections(struct rebuilder *rebuilder)
{
    const struct elf_file *file = rebuilder->file;
    struct buf *image = &rebuilder->image;
    GElf_Ehdr header = file->header;
    header.e_shoff = image->size + -image->size % 8;
    header.e_shentsize = (uint16_t)gelf_fsize(file->elf, ELF_T_SHDR, 1, EV_CURRENT);
    header.e_shnum = (uint16_t)rebuilder->sections.count;
    header.e_shstrndx = (uint16_t)(header.e_shnum - 1);
    buf_fill(image, 0, header.e_shoff + (size_t)header.e_shnum * header.e_shentsize - image->size);
    bool is_whole = rebuilder->sections.count < SHN_LORESERVE;
    for (size_t i = 0; is_whole && i < header.e_shnum; i++) {
        GElf_Shdr *wide = &rebuilder->sections.items[i];
        Elf32_Shdr narrow = {wide->sh_name,
                             wide->sh_type,
                             (uint32_t)wide->sh_flags,
                             (uint32_t)wide->sh_addr,
                             (uint32_t)wide->sh_offset,
                             (uint32_t)wide->sh_size,
                             wide->sh_link,
                             0,
                             (uint32_t)wide->sh_addralign,
                             0};
        is_whole = elf_write_at(file, image, header.e_shoff + i * header.e_shentsize,
                                rebuilder->is_64 ? (void *)wide : &narrow, ELF_T_SHDR, 1);
    }
    if (rebuilder->is_64)
        return is_whole && elf_write_at(file, image, 0, &header, ELF_T_EHDR, 1);
    Elf32_Ehdr narrow = *elf32_getehdr(file->elf);
    narrow.e_shoff = (uint32_t)header.e_shoff;
    narrow.e_shentsize = header.e_shentsize;
    narrow.e_shnum = header.e_shnum;
    narrow.e_shstrndx = header.e_shstrndx;
    return is_whole && elf_write_at(file, image, 0, &narrow, ELF_T_EHDR, 1);
}

static bool read_image(const struct elf_file *file, struct buf *image)
{
    if (file->image) {
        buf_add(image, file->image, file->image_bytes);
        return true;
    }
    size_t size_bytes = 0;
    VEC_EACH (segment, &file->segments)
        size_bytes = max_u64(size_bytes, segment->p_offset + segment->p_filesz);
    if (size_bytes > min_u64((uint64_t)file->status.st_size, MAX_OBJECT_BYTES) ||
        read_fully_at(file->fd, buf_room(image, size_bytes + 1), size_bytes, 0) !=
            (int64_t)size_bytes)
        return false;
    image->size = size_bytes;
    return true;
}

void elf_rebuild_sections(struct elf_file *file)
{
    if (!file->elf || elf_nextscn(file->elf, NULL))
        return;
    struct rebuilder rebuilder = {.file = file,
                                  .is_64 = file->header.e_ident[EI_CLASS] == ELFCLASS64};
    struct elf_file rebuilt;
    if (read_image(file, &rebuilder.image)) {
        list_sections(&rebuilder);
        if (write_sections(&rebuilder) && elf_file_adopt(&rebuilt, file->path, &rebuilder.image)) {
            rebuilt.status = file->status;
            elf_file_close(file);
            *file = rebuilt;
        }
    }
    buf_deinit(&rebuilder.image);
    buf_deinit(&rebuilder.names);
    vec_deinit(&rebuilder.sections);
}
