/* The program in tests/data/aarch64. It has no libc, so its recording depends on no other file. */

#define FUNCTION static __attribute__((noinline))

enum { ROUNDS = 20000000 };

/* It has no frame: its return address stays in the link register. */
FUNCTION void leaf(void)
{
    for (long i = 0; i < ROUNDS; i++)
        __asm__ volatile("");
}

FUNCTION void descend(int depth)
{
    if (depth > 1)
        descend(depth - 1);
    else
        leaf();
}

/* Its frame is found from x29, which those that it calls leave alone. */
FUNCTION void variable(unsigned long size)
{
    __asm__ volatile("" : : "r"(__builtin_alloca(size)) : "memory");
    descend(1);
}

/* The frame of what it calls is larger than the dump. */
FUNCTION void large(void)
{
    variable(2048);
}

void start(unsigned long size);

void start(unsigned long size)
{
    descend(3);
    variable(size);
    large();
}

#ifdef __aarch64__
__asm__(".globl entry; .type entry, %function; entry: .cfi_startproc; .cfi_undefined x30\n"
        "mov x0, #48; bl start; mov x0, #0; mov x8, #93; svc #0\n"
        ".cfi_endproc; .size entry, . - entry");
#endif
