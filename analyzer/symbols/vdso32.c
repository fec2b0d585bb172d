/*
 * A process may ask for another kind of vdso once it has given up its own. A child does that, which
 * is made without libc and raises no signal, so that a host of the library does not notice it.
 */
#include "analyzer/symbols/vdso32.h"

#ifdef __x86_64__

#include "analyzer/input/stream.h"
#include "common/file.h"
#include "common/text.h"

#include <elf.h>
#include <errno.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MAP_VDSO_32 = 0x2002, PAGE_BYTES = 4096, ROOM_BYTES = 64 * PAGE_BYTES };

/* The vdso and its pages of data lie side by side. */
static struct span own_pages(void)
{
    AUTO(buf_deinit) struct buf maps = {0};
    AUTO(string_vec_deinit) string_vec lines = {0};
    struct span pages = {0};
    error_free(file_read("/proc/self/maps", 64 * MIB, &maps));
    text_split(buf_string(&maps), "\n", &lines);
    VEC_EACH (line, &lines) {
        if (strchr(*line, '/') || (!strstr(*line, " [vdso]") && !strstr(*line, " [vvar")))
            continue;
        char *dash;
        uint64_t begin = strtoull(*line, &dash, 16);
        pages = (struct span){pages.begin ? pages.begin : begin, strtoull(dash + 1, NULL, 16)};
    }
    return pages.end - pages.begin <= ROOM_BYTES ? pages : (struct span){0};
}

/* Returns whether `fd` has the image. Pages of data come first, and not all can be read. */
static bool swap_and_copy(struct span pages, char *room, int fd)
{
    syscall(SYS_munmap, pages.begin, pages.end - pages.begin);
    syscall(SYS_munmap, room, (long)ROOM_BYTES);
    long size_bytes = syscall(SYS_arch_prctl, (long)MAP_VDSO_32, room);
    for (char *page = room; size_bytes > 0 && page < room + ROOM_BYTES; page += PAGE_BYTES)
        if (syscall(SYS_pwrite64, fd, page, size_bytes, 0L) == size_bytes &&
            !memcmp(page, ELFMAG, SELFMAG))
            return true;
    return false;
}

static bool copy_in_child(char *room, int fd)
{
    const struct span pages = own_pages();
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pid_t child = (pid_t)syscall(SYS_clone, 0L, 0L, 0L, 0L, 0L);
    if (!child)
        syscall(SYS_exit_group, !swap_and_copy(pages, room, fd));
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    int status = 1;
    while (child > 0 && waitpid(child, &status, __WALL) < 0 && errno == EINTR)
        continue;
    return status == 0;
}

bool vdso32_read(struct buf *image)
{
    AUTO_CLOSE int fd = memfd_create("vdso", MFD_CLOEXEC);
    char *room = mmap(NULL, ROOM_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (room == MAP_FAILED)
        return false;
    bool is_copied = fd >= 0 && copy_in_child(room, fd);
    munmap(room, ROOM_BYTES);
    AUTO_FREE char *path = must_asprintf("/proc/self/fd/%d", fd);
    return is_copied && !failed(file_read(path, ROOM_BYTES, image));
}

#else

bool vdso32_read(struct buf *image)
{
    (void)image;
    return false;
}

#endif
