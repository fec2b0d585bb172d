/* The program in tests/data. It has no libc, so its recordings depend on no other file. */
#include <sys/syscall.h>

#define COUNTER(name, millions)                        \
    static __attribute__((noinline)) void name(void)   \
    {                                                  \
        for (long i = 0; i < (millions)*1000000L; i++) \
            __asm__ volatile("");                      \
    }

COUNTER(hot, 120)
COUNTER(warm, 60)
COUNTER(cold, 20)

static __attribute__((noinline)) void work(void)
{
    hot();
    warm();
}

/* A zero frame pointer ends the stack. */
__asm__(".globl entry; entry: xor %ebp, %ebp; call start");

void start(void);

void start(void)
{
    work();
    cold();
    __asm__ volatile("syscall" : : "a"(SYS_exit), "D"(0));
}
