/* odd_stacks SCENARIO: stacks that CFI alone does not explain. It is also built with musl. */
#include "spin.h"

#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>
#ifdef __GLIBC__
#include <ucontext.h>
#endif

#define OWN_FRAME __attribute__((noinline, used))

enum { SPIN_MS = 120, ROUNDS = 1000000 };

static volatile long sink;
static char other_stack[1 << 16];

SPINNER(leaf)

static OWN_FRAME void repeat(void (*function)(long))
{
    for (int64_t end_ns = cpu_time_ns() + SPIN_MS * 1000000L; cpu_time_ns() < end_ns;)
        function(ROUNDS);
}

#ifdef __x86_64__
#define ASSEMBLY(name, code)                                                        \
    void name(long rounds);                                                         \
    __asm__(".text; .globl " #name "; .type " #name ", @function; " #name ": " code \
            "; .size " #name ", . - " #name)

ASSEMBLY(frameless, "1: dec %rdi; jnz 1b; ret");
/* It keeps data where the frame pointer belongs. */
ASSEMBLY(pushing, "push %rbx; push %rbp; sub $40, %rsp; mov %rdi, %rbp; call frameless;"
                  "1: dec %rbp; jnz 1b; add $40, %rsp; pop %rbp; pop %rbx; ret");
/* As in an interpreter, only a register knows where it goes on. */
ASSEMBLY(dispatching, "push %rbp; xor %ebp, %ebp; lea 1f(%rip), %rax; lea 2f(%rip), %rdx;"
                      "1: dec %rdi; cmovz %rdx, %rax; jmp *%rax; 2: pop %rbp; ret");
ASSEMBLY(threading, "lea 1f(%rip), %rax; lea 2f(%rip), %rdx;"
                    "1: dec %rdi; cmovz %rdx, %rax; jmp *%rax; 2: ret");
/* Its CFI is wrong, and points at a zero. */
ASSEMBLY(misdescribed, ".cfi_startproc; push $0; 1: dec %rdi; jnz 1b; pop %rax; ret; .cfi_endproc");
#endif

static int compare(const void *a, const void *b)
{
    for (int i = 0; i < ROUNDS / 10; i++)
        __asm__ volatile("");
    return *(const char *)a - *(const char *)b;
}

static OWN_FRAME void sort(long unused)
{
    char letters[] = "unsorted";
    qsort(letters, sizeof(letters), 1, compare);
    sink = unused;
}

static OWN_FRAME void measure(long unused)
{
    memset(other_stack, 'x', sizeof(other_stack) - 1);
    for (int i = 0; i < 100; i++)
        sink = (long)strlen(other_stack) + unused;
}

static OWN_FRAME void call_kernel(long rounds)
{
    for (long i = 0; i < rounds / 1000; i++)
        getppid();
}

static OWN_FRAME void body(void)
{
    leaf(SPIN_MS);
}

static void *thread_body(void *unused)
{
    body();
    return unused;
}

static void handler(int number)
{
    body(); // NOLINT(*-signal-handler, cert-sig30-c, cert-msc54-cpp)
    sink = number;
}

static OWN_FRAME void interrupted(int flags)
{
    CHECK(sigaltstack(&(stack_t){.ss_sp = other_stack, .ss_size = sizeof(other_stack)}, NULL) == 0);
    CHECK(sigaction(SIGALRM, &(struct sigaction){.sa_handler = handler, .sa_flags = flags}, NULL) ==
          0);
    ualarm(1000, 0);
    while (!sink)
        continue;
}

#ifdef __GLIBC__
static void run_coroutine(void)
{
    static ucontext_t own, other;
    CHECK(getcontext(&other) == 0);
    other.uc_stack = (stack_t){.ss_sp = other_stack, .ss_size = sizeof(other_stack)};
    other.uc_link = &own;
    makecontext(&other, body, 0);
    CHECK(swapcontext(&own, &other) == 0);
}
#endif

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(long);
    } repeated[] = {
        {"sort", sort},
        {"measure", measure},
        {"call_kernel", call_kernel},
#ifdef __x86_64__
        {"frameless", frameless},
        {"pushing", pushing},
        {"threading", threading},
        {"dispatching", dispatching},
        {"misdescribed", misdescribed},
#endif
    };
    const char *name = argc > 1 ? argv[1] : "";
    pthread_t thread;
    for (size_t i = 0; i < sizeof(repeated) / sizeof(repeated[0]); i++)
        if (!strcmp(name, repeated[i].name))
            repeat(repeated[i].run);
    if (!strcmp(name, "thread"))
        CHECK(!pthread_create(&thread, NULL, thread_body, NULL) && !pthread_join(thread, NULL));
    if (!strcmp(name, "signal") || !strcmp(name, "altstack"))
        interrupted(*name == 'a' ? SA_ONSTACK : 0);
#ifdef __GLIBC__
    if (!strcmp(name, "coroutine"))
        run_coroutine();
#endif
    return 0;
}
