/* shapes signal|clock|stubs|edges|realigned: spends its time in one kind of awkward frame. */
#include "tests/programs/spin.h"

#include <alloca.h>
#include <signal.h>
#include <string.h>
#include <sys/time.h>

#define FUNCTION static __attribute__((noinline))

enum { MILLISECONDS = 400 };

#define REPEAT(statement)                                                                   \
    for (int64_t end_ns = cpu_time_ns() + MILLISECONDS * 1000000L; cpu_time_ns() < end_ns;) \
        for (int i = 0; i < 2000; i++)                                                      \
    statement

static volatile sig_atomic_t is_handled;

SPINNER(bottom)

static void handler(int number)
{
    bottom(MILLISECONDS);
    is_handled = number;
}

/* Its return address is only in the link register, which only the signal frame has saved. */
FUNCTION void interrupted(void)
{
    while (!is_handled)
        ;
}

FUNCTION void await_signal(void)
{
    signal(SIGVTALRM, handler);
    setitimer(ITIMER_VIRTUAL, &(struct itimerval){.it_value.tv_usec = 50000}, NULL);
    interrupted();
}

FUNCTION void read_clock(void)
{
    struct timespec now;
    REPEAT(clock_gettime(CLOCK_MONOTONIC, &now));
}

FUNCTION void call_stubs(void)
{
    static volatile long value;
    REPEAT(value = labs(value)); /* a call, with -fno-builtin */
}

FUNCTION void leaf(void)
{
    __asm__ volatile("");
}

/* It is little more than a prologue and an epilogue. */
FUNCTION void brief(void)
{
    leaf();
}

FUNCTION void cross_edges(void)
{
    REPEAT(brief());
}

FUNCTION void realigned(size_t size)
{
    _Alignas(64) char aligned[64];
    __asm__ volatile("" : : "r"(aligned), "r"(alloca(size)) : "memory");
    bottom(MILLISECONDS);
}

int main(int argc, char **argv)
{
    CHECK(argc == 2);
    if (!strcmp(argv[1], "signal"))
        await_signal();
    else if (!strcmp(argv[1], "clock"))
        read_clock();
    else if (!strcmp(argv[1], "stubs"))
        call_stubs();
    else if (!strcmp(argv[1], "edges"))
        cross_edges();
    else
        realigned(strlen(argv[1]) * 16);
    return 0;
}
