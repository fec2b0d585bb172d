/* Faults in 64 pages of `initialized`, 128 of `zeroed` and 256 of anonymous memory. */
#include "spin.h"

#include <sys/mman.h>
#include <sys/prctl.h>

#define PAGE ((size_t)4096)

volatile char initialized[64 * PAGE] __attribute__((aligned(PAGE))) = {1};
volatile char zeroed[128 * PAGE] __attribute__((aligned(PAGE)));

static __attribute__((noinline)) void touch(volatile char *bytes, size_t pages)
{
    for (size_t i = 0; i < pages; i++)
        bytes[i * PAGE] = 1;
}

int main(void)
{
    prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
    touch(initialized, 64);
    touch(zeroed, 128);
    touch(mmap(NULL, 256 * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 256);
    return 0;
}
