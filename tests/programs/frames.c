/* frames SCENARIO: stacks that are hard to unwind. It is built without frame pointers. */
#include "spin.h"

#include <alloca.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#define OWN_FRAME __attribute__((noinline, used))

enum { SPIN_MS = 150 };

static volatile long sink;

SPINNER(leaf)

static OWN_FRAME void realigned(void)
{
    _Alignas(64) volatile char block[64];
    volatile char *more = alloca(16 + sink);
    block[0] = more[0] = 1;
    leaf(SPIN_MS);
    sink = block[0] + more[0];
}

static OWN_FRAME void middle(void)
{
    realigned();
    sink = 0;
}

static void *thread_body(void *unused)
{
    middle();
    return unused;
}

static OWN_FRAME void in_thread(void)
{
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, thread_body, NULL) == 0);
    pthread_join(thread, NULL);
}

static void handler(int number)
{
    leaf(SPIN_MS); // NOLINT(*-signal-handler, cert-sig30-c, cert-msc54-cpp)
    sink = number;
}

static OWN_FRAME void interrupted(void)
{
    signal(SIGALRM, handler);
    ualarm(2000, 0);
    while (!sink)
        continue;
}

static OWN_FRAME _Noreturn void never_returns(void)
{
    leaf(SPIN_MS);
    exit(0);
}

/* Its return address is one past its end. */
static OWN_FRAME void ends_in_call(void)
{
    sink = 1;
    never_returns();
}

static OWN_FRAME void through_stub(void)
{
    for (int64_t end_ns = cpu_time_ns() + SPIN_MS * 2000000L; cpu_time_ns() < end_ns;)
        for (int i = 0; i < 20000; i++)
            sink = (long)strlen("") + abs(i);
}

static OWN_FRAME void in_vdso(void)
{
    struct timespec now;
    for (int64_t end_ns = cpu_time_ns() + SPIN_MS * 1000000L; cpu_time_ns() < end_ns;)
        for (int i = 0; i < 10000; i++)
            clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
}

static OWN_FRAME void under_big_frame(void)
{
    volatile char block[20000];
    for (size_t i = 0; i < sizeof(block); i += 1000)
        block[i] = 1;
    leaf(SPIN_MS);
    sink = (unsigned char)block[0];
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } scenarios[] = {
        {"plain", middle},          {"thread", in_thread}, {"signal", interrupted},
        {"noreturn", ends_in_call}, {"plt", through_stub}, {"vdso", in_vdso},
        {"big", under_big_frame},
    };
    for (size_t i = 0; argc > 1 && i < sizeof(scenarios) / sizeof(scenarios[0]); i++) {
        if (!strcmp(argv[1], scenarios[i].name)) {
            scenarios[i].run();
            return 0;
        }
    }
    return 2;
}
