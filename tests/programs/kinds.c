/*
 * The program in tests/data/kinds, for x86-64. It has no libc, so its recordings depend on no other
 * file. The first letter of its argument chooses a scene.
 */
#include <stdint.h>
#include <sys/syscall.h>

#define KEPT static __attribute__((noinline))

enum { ROUNDS = 3, NAP_NS = 2000000, SEEKS = 300, CODE_BYTES = 24 };

static long call(long number, long a, long b, long c, long d, long e)
{
    __asm__ volatile("mov %4, %%r10; mov %5, %%r8; xor %%r9d, %%r9d; syscall"
                     : "+a"(number)
                     : "D"(a), "S"(b), "d"(c), "g"(d), "g"(e)
                     : "rcx", "r8", "r9", "r10", "r11", "memory");
    return number;
}

KEPT void hot(void)
{
    for (long i = 0; i < 30000000; i++)
        __asm__ volatile("");
}

KEPT void nap(void)
{
    call(SYS_nanosleep, (long)(long[]){0, NAP_NS}, 0, 0, 0, 0);
}

KEPT void work(void)
{
    for (int i = 0; i < ROUNDS; i++) {
        nap();
        hot();
    }
}

/* The parent waits for a child that naps. */
KEPT void wait_for_child(void)
{
    if (call(SYS_fork, 0, 0, 0, 0, 0))
        call(SYS_wait4, -1, 0, 0, 0, 0);
    else
        for (int i = 0; i < ROUNDS; i++)
            nap();
}

/* Two processes fight for the position of one file. */
KEPT void contend(const char *path)
{
    long fd = call(SYS_open, (long)path, 0, 0, 0, 0), child = call(SYS_fork, 0, 0, 0, 0, 0);
    call(SYS_sched_setaffinity, 0, 8, (long)(long[]){child ? 1 : 2}, 0, 0);
    for (long i = 0; i < SEEKS * 1000L; i++)
        call(SYS_lseek, fd, i, 0, 0, 0);
    call(SYS_wait4, -1, 0, 0, 0, 0);
}

/* Generates code without a frame, which calls hot(), and a jitdump with its table. */
KEPT void generate(void)
{
    /* clang-format off */
    static struct {
        uint32_t header[10], tables[10];
        uint8_t eh_frame[56];
        uint32_t load[8];
        uint64_t address, size, index;
        char name[16];
        uint8_t code[CODE_BYTES];
    } dump = {
        {0x4a695444, 1, 40, 62}, {4, 96, 0, 0, 56, 0, 4},
        {20, 0, 0, 0,  0, 0, 0, 0,  1, 'z', 'R', 0,  1, 0x78, 16, 1, 0x1b,  0x0c, 7, 8,  0x90, 1,  0, 0,
         20, 0, 0, 0,  28, 0, 0, 0,  256 - 32 - CODE_BYTES, 0xff, 0xff, 0xff,  CODE_BYTES, 0, 0, 0,  0,
         0x40 + 4, 0x0e, 48,  0x40 + 6, 0x0e, 8},
        {0, 96}, 0, CODE_BYTES, 1, "generated_frame",
        /* sub $40,%rsp; call *%rdi; add $40,%rsp; ret */
        "\x48\x83\xec\x28\xff\xd7\x48\x83\xc4\x28\xc3"};
    /* clang-format on */
    static char path[] = "jit-0000000.dump";
    long pid = call(SYS_getpid, 0, 0, 0, 0, 0);
    for (int digit = 10; digit >= 4; digit--, pid /= 10)
        path[digit] = (char)('0' + pid % 10);
    char *name = path;
    while (name[4] == '0')
        __builtin_memcpy(++name, "jit-", 4);
    dump.address = (uint64_t)call(SYS_mmap, 0, 4096, 7, 0x22, -1);
    void *code = (void *)dump.address; // NOLINT(performance-no-int-to-ptr)
    __builtin_memcpy(code, dump.code, CODE_BYTES);
    long fd = call(SYS_open, (long)name, 0102, 0600, 0, 0);
    call(SYS_write, fd, (long)&dump, sizeof(dump), 0, 0);
    call(SYS_mmap, 0, 4096, 5, 2, fd);
    ((void (*)(void (*)(void)))code)(hot);
}

__asm__(".globl entry; .type entry, @function; entry: .cfi_startproc; .cfi_undefined rip;"
        "xor %ebp, %ebp; mov %rsp, %rdi; call start; hlt; .cfi_endproc; .size entry, . - entry");

void start(char **stack);

void start(char **stack)
{
    char scene = *stack[2];
    if (scene == 'w')
        work();
    else if (scene == 'f')
        wait_for_child();
    else if (scene == 'c')
        contend(stack[1]);
    else
        generate();
    call(SYS_exit, 0, 0, 0, 0, 0);
}
