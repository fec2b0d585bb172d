#include "analyzer/symbols/elf_copy.h"

#include "common/file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/sendfile.h>
#include <unistd.h>

struct elf_copy {
    struct elf_copies *owner;
    struct elf_copy *next;
    size_t users;
    struct stat status;
    pthread_mutex_t lock; /* of `fd` */
    int fd;
};

/* Only the pages that are written take memory. */
static int create_blank(uint64_t size_bytes)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && size_bytes > limit.rlim_cur) {
        errno = EFBIG; /* the kernel would say so with a signal */
        return -1;
    }
    int fd = memfd_create("debug information", MFD_CLOEXEC);
    if (fd >= 0 && ftruncate(fd, (off_t)size_bytes) < 0)
        close_pointee(&fd);
    return fd;
}

struct copier {
    const struct elf_file *file;
    int fd;
    uint64_t budget_bytes; /* against sections that overlap */
};

/* What lies past the end of the file is left out, and libelf will refuse it. */
static bool copy_range(struct copier *copier, uint64_t offset, uint64_t size_bytes)
{
    uint64_t file_bytes = (uint64_t)copier->file->status.st_size;
    offset = min_u64(offset, file_bytes);
    size_bytes = min_u64(min_u64(size_bytes, file_bytes - offset), copier->budget_bytes);
    copier->budget_bytes -= size_bytes;
    off_t at = (off_t)offset, end = (off_t)(offset + size_bytes);
    lseek(copier->fd, at, SEEK_SET);
    while (at < end) {
        errno = ENODATA;
        if (sendfile(copier->fd, copier->file->fd, &at, (size_t)(end - at)) <= 0 && errno != EINTR)
            return false;
    }
    return true;
}

static bool copy_sections(const struct elf_file *file, section_test *is_wanted, int fd)
{
    struct copier copier = {file, fd, 2 * (uint64_t)file->status.st_size};
    Elf *elf = file->elf;
    size_t segments = 0, sections = 0, names = 0;
    elf_getphdrnum(elf, &segments);
    elf_getshdrnum(elf, &sections);
    elf_getshdrstrndx(elf, &names);
    bool is_whole = copy_range(&copier, 0, gelf_fsize(elf, ELF_T_EHDR, 1, EV_CURRENT)) &&
                    copy_range(&copier, file->header.e_phoff,
                               gelf_fsize(elf, ELF_T_PHDR, segments, EV_CURRENT)) &&
                    copy_range(&copier, file->header.e_shoff,
                               gelf_fsize(elf, ELF_T_SHDR, sections, EV_CURRENT));
    GElf_Shdr header;
    for (size_t i = 1; is_whole && i < sections && gelf_getshdr(elf_getscn(elf, i), &header); i++) {
        const char *name = elf_strptr(elf, names, header.sh_name);
        if (header.sh_type != SHT_NOBITS && (i == names || (name && is_wanted(name))))
            is_whole = copy_range(&copier, header.sh_offset, header.sh_size);
    }
    return is_whole;
}

static struct error *make_copy(const struct elf_file *file, section_test *is_wanted, int *fd)
{
    *fd = create_blank((uint64_t)file->status.st_size);
    struct error *error = *fd >= 0 && copy_sections(file, is_wanted, *fd)
                              ? NULL
                              : error_errno("cannot copy %s into memory", file->path);
    if (elf_file_has_changed(file))
        error = error_first(error_new("%s changed while it was being read; try again", file->path),
                            error);
    if (error)
        close_pointee(fd);
    return error;
}

/*
 * libdw looks for split DWARF beside the file that the handle's descriptor names. So once the copy
 * is mapped, that descriptor is made to name the original.
 */
static struct error *map_copy(struct elf_file *file, int copy_fd)
{
    AUTO_CLOSE int fd = fcntl(copy_fd, F_DUPFD_CLOEXEC, 0);
    Elf *mapped = fd < 0 ? NULL : elf_begin(fd, ELF_C_READ_MMAP_PRIVATE, NULL);
    if (!mapped || dup3(file->fd, fd, O_CLOEXEC) < 0) {
        struct error *error = error_errno("cannot map the copy of %s", file->path);
        elf_end(mapped);
        return error;
    }
    elf_end(file->elf);
    close(file->fd);
    file->elf = mapped;
    file->fd = fd;
    fd = -1;
    return NULL;
}

struct error *elf_copy_map(struct elf_file *file, section_test *is_wanted)
{
    if (file->fd < 0)
        return NULL;
    AUTO_CLOSE int fd = -1;
    TRY(make_copy(file, is_wanted, &fd));
    return map_copy(file, fd);
}

static bool is_same_version(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino && a->st_size == b->st_size &&
           timespec_ns(a->st_mtim) == timespec_ns(b->st_mtim);
}

static struct elf_copy *acquire(struct elf_copies *copies, const struct stat *status)
{
    pthread_mutex_lock(&copies->lock);
    struct elf_copy *copy = copies->first;
    while (copy && !is_same_version(&copy->status, status))
        copy = copy->next;
    if (!copy) {
        copy = must_malloc(sizeof(*copy));
        *copy = (struct elf_copy){copies, copies->first, 0, *status, PTHREAD_MUTEX_INITIALIZER, -1};
        copies->first = copy;
    }
    copy->users++;
    pthread_mutex_unlock(&copies->lock);
    return copy;
}

struct error *elf_copies_map(struct elf_copies *copies, struct elf_file *file,
                             section_test *is_wanted, struct elf_copy **copy)
{
    if (file->fd < 0)
        return NULL;
    struct elf_copy *shared = *copy = acquire(copies, &file->status);
    pthread_mutex_lock(&shared->lock);
    struct error *error = shared->fd < 0 ? make_copy(file, is_wanted, &shared->fd) : NULL;
    pthread_mutex_unlock(&shared->lock);
    return error ? error : map_copy(file, shared->fd);
}

void elf_copy_release(struct elf_copy *copy)
{
    if (!copy)
        return;
    struct elf_copies *copies = copy->owner;
    pthread_mutex_lock(&copies->lock);
    bool was_last = !--copy->users;
    struct elf_copy **link = &copies->first;
    while (*link != copy)
        link = &(*link)->next;
    if (was_last)
        *link = copy->next;
    pthread_mutex_unlock(&copies->lock);
    if (was_last) {
        close_pointee(&copy->fd);
        free(copy);
    }
}

/* Where we would get a signal for reading the mapping, the kernel gets an error. */
bool elf_copy_over_mapping(Elf *elf)
{
    size_t size_bytes;
    char *mapping = elf_rawfile(elf, &size_bytes);
    if (!mapping) /* libelf could not map it, and has read it */
        return true;
    AUTO_CLOSE int fd = create_blank(size_bytes);
    return fd >= 0 && write_fully(fd, mapping, size_bytes) &&
           mmap(mapping, size_bytes, PROT_READ, MAP_PRIVATE | MAP_FIXED, fd, 0) != MAP_FAILED;
}
