/*
 * moved [GATE]: copies its own text onto anonymous memory at the same address, as programs do to
 * get huge pages, and runs it. Then it does the same with a library. With a FIFO, it waits between
 * the move and the run.
 */
#include "spin.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

enum { PAGE = 4096 };

typedef void (*spinner)(int64_t milliseconds);

/* On a page of its own, with nothing that runs during the move. */
__attribute__((aligned(PAGE), section("own_page"))) SPINNER(relocated);

static void copy_page(char *page)
{
    static char saved[PAGE];
    memcpy(saved, page, PAGE);
    CHECK(mmap(page, PAGE, PROT_READ | PROT_WRITE, MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS, -1,
               0) == page);
    memcpy(page, saved, PAGE);
    CHECK(mprotect(page, PAGE, PROT_READ | PROT_EXEC) == 0);
}

int main(int argc, char **argv)
{
    spinner alpha = (spinner)dlsym(dlopen(getenv("LIBRARY"), RTLD_NOW), "alpha");
    CHECK(alpha);
    copy_page((char *)relocated);
    copy_page((char *)alpha - (uintptr_t)alpha % PAGE);
    char byte;
    if (argc > 1) {
        dprintf(STDOUT_FILENO, "ready\n");
        CHECK(read(open(argv[1], O_RDONLY), &byte, 1) == 1);
    }
    prctl(PR_SET_NAME, "program");
    relocated(100);
    prctl(PR_SET_NAME, "library");
    alpha(100);
    _exit(0);
}
