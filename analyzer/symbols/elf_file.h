/*
 * An open ELF file. It is read, not mapped, unless elf_file_map() is called.
 * Like the libelf handle in it, it is for one thread at a time.
 */
#pragma once

#include "common/buf.h"
#include "common/vec.h"
#include "format/build_id.h"

#include <gelf.h>
#include <sys/stat.h>

/* A zeroed one is closed. */
struct elf_file {
    Elf *elf;
    char *path;
    int fd; /* -1 if it is in `image` */
    char *image;
    size_t image_bytes;
    bool image_is_mapped;
    struct stat status;
    GElf_Ehdr header;
    struct build_id build_id;
    VEC(GElf_Phdr) segments; /* PT_LOAD */
    string_vec inflated;     /* the contents that replace those of compressed sections */
};

/* False, with errno set, if it cannot be read or is not ELF (ENOEXEC). */
bool elf_file_open(struct elf_file *file, const char *path);
bool elf_file_open_at(struct elf_file *file, int dir_fd, const char *path);
/* Maps a page-aligned part of `fd`. */
bool elf_file_open_part(struct elf_file *file, const char *name, int fd, uint64_t offset,
                        size_t size_bytes);
/* Takes over `contents`. `name` is for messages. */
bool elf_file_adopt(struct elf_file *file, const char *name, struct buf *contents);
/*
 * Opens it again as a mapping, for DWARF, of which little is touched. What was got from it before
 * is gone. If the file shrinks meanwhile, that raises SIGBUS; see elf_copy.h.
 */
bool elf_file_map(struct elf_file *file);
/* What has been read or mapped stays usable. */
void elf_file_release_descriptor(struct elf_file *file);
/* For a debug file, whose segments lost their places in the file: works them out again. */
void elf_file_restore_offsets(struct elf_file *file);
void elf_file_close(struct elf_file *file);

/* NULL if the file is closed, or the section is absent or has no contents here. */
Elf_Scn *elf_file_section(const struct elf_file *file, const char *name, GElf_Shdr *header);
Elf_Scn *elf_file_section_of_type(const struct elf_file *file, uint32_t type, GElf_Shdr *header);
/* Whether it has its code, which a separate debug file has not. */
bool elf_file_has_code(const struct elf_file *file);
/* Whether it ends before its headers say, as a copy that was cut off does. */
bool elf_file_is_cut(const struct elf_file *file);
/* Whether it was written to since it was opened. */
bool elf_file_has_changed(const struct elf_file *file);
bool elf_file_is_swapped(const struct elf_file *file);

/* Turns an offset in the file into the address that its symbols use. */
bool elf_file_svma(const struct elf_file *file, uint64_t file_offset, bool is_data, uint64_t *svma);
