#include "analyzer/symbols/elf_file.h"

#include "common/file.h"
#include "format/layout.h"

#include <elfutils/libdwelf.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

static void choose_version(void)
{
    elf_version(EV_CURRENT);
}

/* libelf opens nothing before this. */
static void set_up_libelf(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, choose_version);
}

static bool read_headers(struct elf_file *file)
{
    size_t count;
    if (!file->elf || elf_kind(file->elf) != ELF_K_ELF || !gelf_getehdr(file->elf, &file->header) ||
        elf_getphdrnum(file->elf, &count) != 0) {
        elf_file_close(file);
        errno = ENOEXEC;
        return false;
    }
    GElf_Phdr segment;
    for (size_t i = 0; i < count && gelf_getphdr(file->elf, (int)i, &segment); i++)
        if (segment.p_type == PT_LOAD)
            vec_push(&file->segments, segment);
    const void *bytes = NULL;
    ssize_t size = dwelf_elf_gnu_build_id(file->elf, &bytes);
    file->build_id = build_id_from_bytes(bytes, size > 0 ? (size_t)size : 0);
    return true;
}

bool elf_file_open_at(struct elf_file *file, int dir_fd, const char *path)
{
    *file = (struct elf_file){0};
    int fd = file_open_regular(dir_fd, path, &file->status);
    if (fd < 0)
        return false;
    /* libelf reads whatever sizes a header gives, and only the file's own size bounds those. */
    if ((uint64_t)file->status.st_size >
            max_u64(MIN_INFLATION_LIMIT_BYTES,
                    (uint64_t)file->status.st_blocks * S_BLKSIZE * MAX_INFLATION) &&
        lseek(fd, 0, SEEK_HOLE) < file->status.st_size) {
        close(fd);
        errno = EFBIG;
        return false;
    }
    file->fd = fd;
    file->path = must_strdup(path);
    set_up_libelf();
    file->elf = elf_begin(fd, ELF_C_READ, NULL);
    return read_headers(file);
}

bool elf_file_open(struct elf_file *file, const char *path)
{
    return elf_file_open_at(file, AT_FDCWD, path);
}

bool elf_file_open_part(struct elf_file *file, const char *name, int fd, uint64_t offset,
                        size_t size_bytes)
{
    char *image = mmap(NULL, size_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_NORESERVE, fd,
                       (off_t)offset);
    if (image == MAP_FAILED)
        return false;
    set_up_libelf();
    *file = (struct elf_file){.elf = elf_memory(image, size_bytes),
                              .path = must_strdup(name),
                              .fd = -1,
                              .image = image,
                              .image_bytes = size_bytes,
                              .image_is_mapped = true};
    return read_headers(file);
}

bool elf_file_adopt(struct elf_file *file, const char *name, struct buf *contents)
{
    set_up_libelf();
    *file = (struct elf_file){.elf = elf_memory(contents->data, contents->size),
                              .path = must_strdup(name),
                              .fd = -1,
                              .image = contents->data,
                              .image_bytes = contents->size};
    *contents = (struct buf){0};
    return read_headers(file);
}

bool elf_file_map(struct elf_file *file)
{
    Elf *mapped = file->fd < 0 ? NULL : elf_begin(file->fd, ELF_C_READ_MMAP_PRIVATE, NULL);
    if (mapped) {
        elf_end(file->elf);
        file->elf = mapped;
    }
    return mapped || file->fd < 0;
}

void elf_file_release_descriptor(struct elf_file *file)
{
    if (file->fd >= 0)
        elf_cntl(file->elf, ELF_C_FDDONE);
    close_pointee(&file->fd);
}

/* Linkers put each segment at the first offset that agrees with its address within a page. */
void elf_file_restore_offsets(struct elf_file *file)
{
    uint64_t end = 0;
    VEC_EACH (segment, &file->segments) {
        segment->p_offset = end + (segment->p_vaddr - end) % max_u64(segment->p_align, 1);
        segment->p_filesz = segment->p_memsz;
        end = segment->p_offset + segment->p_filesz;
    }
}

void elf_file_close(struct elf_file *file)
{
    if (!file->path)
        return;
    elf_end(file->elf);
    close_pointee(&file->fd);
    free(file->path);
    if (file->image_is_mapped)
        munmap(file->image, file->image_bytes);
    else
        free(file->image);
    vec_deinit(&file->segments);
    string_vec_deinit(&file->inflated);
    *file = (struct elf_file){0};
}

static Elf_Scn *next_section(const struct elf_file *file, Elf_Scn *section, GElf_Shdr *header)
{
    while (file->elf && (section = elf_nextscn(file->elf, section)))
        if (gelf_getshdr(section, header) && header->sh_type != SHT_NOBITS)
            return section;
    return NULL;
}

Elf_Scn *elf_file_section(const struct elf_file *file, const char *name, GElf_Shdr *header)
{
    size_t names;
    if (!file->elf || elf_getshdrstrndx(file->elf, &names) != 0)
        return NULL;
    for (Elf_Scn *section = NULL; (section = next_section(file, section, header));) {
        const char *own_name = elf_strptr(file->elf, names, header->sh_name);
        if (own_name && !strcmp(own_name, name))
            return section;
    }
    return NULL;
}

Elf_Scn *elf_file_section_of_type(const struct elf_file *file, uint32_t type, GElf_Shdr *header)
{
    Elf_Scn *section = NULL;
    while ((section = next_section(file, section, header)) && header->sh_type != type)
        continue;
    return section;
}

bool elf_file_has_code(const struct elf_file *file)
{
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));)
        if (gelf_getshdr(section, &header) && (header.sh_flags & SHF_EXECINSTR))
            return header.sh_type != SHT_NOBITS;
    return true;
}

bool elf_file_is_cut(const struct elf_file *file)
{
    const GElf_Ehdr *header = &file->header;
    uint64_t size_bytes = file->image ? file->image_bytes : (uint64_t)file->status.st_size;
    /* Section headers come last. A debug file has them, and segments that are not its own. */
    if (header->e_shoff)
        return header->e_shoff + max_u64(header->e_shnum, 1) * header->e_shentsize > size_bytes;
    VEC_EACH (segment, &file->segments)
        if (segment->p_offset + segment->p_filesz > size_bytes)
            return true;
    return false;
}

bool elf_file_has_changed(const struct elf_file *file)
{
    struct stat now;
    return file->path && file->fd >= 0 && fstat(file->fd, &now) == 0 &&
           (now.st_size != file->status.st_size ||
            timespec_ns(now.st_mtim) != timespec_ns(file->status.st_mtim));
}

bool elf_file_is_swapped(const struct elf_file *file)
{
    return (file->header.e_ident[EI_DATA] == ELFDATA2MSB) != HOST_IS_BIG_ENDIAN;
}

bool elf_file_svma(const struct elf_file *file, uint64_t file_offset, bool is_data, uint64_t *svma)
{
    const GElf_Phdr *best = NULL;
    VEC_EACH (segment, &file->segments) {
        /* A variable in .bss has the offset that it would have if the file went on. */
        uint64_t size = is_data && (segment->p_flags & PF_W) ? segment->p_memsz : segment->p_filesz;
        if (file_offset - segment->p_offset < size &&
            (!best || is_data || (segment->p_flags & PF_X)))
            best = segment;
    }
    if (best)
        *svma = file_offset - best->p_offset + best->p_vaddr;
    return best;
}
