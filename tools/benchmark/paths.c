/* paths COUNT DEPTH: takes one page fault at the end of each of COUNT call paths, no two alike. */
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>

enum { PAGE_BYTES = 4096, STEPS = 64 };

static volatile char *page;
static uint64_t state;
static void (*const steps[STEPS])(long);

/* Each holds its own number, so that the compiler does not make them one function. */
#define DEFINE(n)                                                                \
    static void step_##n(long depth)                                             \
    {                                                                            \
        __asm__ volatile("" : : "r"(0##n));                                      \
        state = state * 6364136223846793005U + 1;                                \
        if (depth > 1)                                                           \
            steps[state >> 58](depth - 1);                                       \
        else                                                                     \
            *page = 1;                                                           \
        __asm__ volatile("" ::: "memory"); /* the call must not become a jump */ \
    }
#define NAME(n) step_##n,
#define EIGHT(each, n) \
    each(n##0) each(n##1) each(n##2) each(n##3) each(n##4) each(n##5) each(n##6) each(n##7)
#define ALL(each)  \
    EIGHT(each, 0) \
    EIGHT(each, 1) \
    EIGHT(each, 2) EIGHT(each, 3) EIGHT(each, 4) EIGHT(each, 5) EIGHT(each, 6) EIGHT(each, 7)

ALL(DEFINE)
static void (*const steps[STEPS])(long) = {ALL(NAME)};

int main(int argc, char **argv)
{
    void *memory =
        mmap(NULL, PAGE_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (argc != 3 || memory == MAP_FAILED)
        return 1;
    page = memory;
    for (long left = strtol(argv[1], NULL, 10), depth = strtol(argv[2], NULL, 10); left > 0;
         left--) {
        steps[state >> 58](depth);
        madvise(memory, PAGE_BYTES, MADV_DONTNEED);
    }
    return 0;
}
