/*
 * untidy maps COUNT:      maps code at ever new addresses, and unmaps it again.
 * untidy names COUNT:     gives itself ever new names.
 * untidy libraries COUNT: loads ./0.so, ./1.so and so on, and calls their alpha() in turn for ever.
 * untidy threads COUNT:   runs that many threads, one after another, each through many functions.
 */
#include "spin.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

static __attribute__((noinline)) void pause_briefly(void)
{
    for (int i = 0; i < 4000; i++)
        __asm__ volatile("");
}

static void make_maps(long count)
{
    int fd = open("/proc/self/exe", O_RDONLY);
    size_t page = (size_t)getpagesize();
    char *base = (char *)0x1000000000;
    for (long i = 0; i < count; i++) {
        char *map =
            mmap(base + 2 * page * (size_t)i, page, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, 0);
        CHECK(map != MAP_FAILED && munmap(map, page) == 0);
        pause_briefly();
    }
    close(fd);
}

static void take_names(long count)
{
    for (long i = 0; i < count; i++) {
        char name[32];
        snprintf(name, sizeof(name), "n%lx", i);
        CHECK(prctl(PR_SET_NAME, name) == 0);
        pause_briefly();
    }
}

static void call_libraries(long count)
{
    for (long i = 0;; i++) {
        char path[32];
        snprintf(path, sizeof(path), "./%ld.so", i % count);
        void *library = dlopen(path, RTLD_NOW);
        CHECK(library);
        ((void (*)(int64_t))dlsym(library, "alpha"))(1);
    }
}

static void descend(uint32_t path);

#define STEP(n)                                                  \
    static __attribute__((noinline)) void step##n(uint32_t path) \
    {                                                            \
        descend(path);                                           \
        __asm__ volatile("" : : "r"(n));                         \
    }
STEP(0)
STEP(1)
STEP(2)
STEP(3)

static void descend(uint32_t path)
{
    static void (*const steps[])(uint32_t) = {step0, step1, step2, step3};
    if (path > 1)
        steps[path % 4](path / 4);
    else
        pause_briefly();
}

static void *wander(void *unused)
{
    for (uint32_t path = 1024; path < 2048; path++)
        descend(path);
    return unused;
}

static void run_threads(long count)
{
    for (pthread_t thread; count > 0; count--)
        CHECK(pthread_create(&thread, NULL, wander, NULL) == 0 && pthread_join(thread, NULL) == 0);
}

int main(int argc, char **argv)
{
    long count = number_argument(argc, argv, 2, 0);
    CHECK(count > 0);
    if (!strcmp(argv[1], "maps"))
        make_maps(count);
    else if (!strcmp(argv[1], "names"))
        take_names(count);
    else if (!strcmp(argv[1], "libraries"))
        call_libraries(count);
    else
        run_threads(count);
    return 0;
}
