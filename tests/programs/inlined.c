/* All its time is on the line marked HOT, in inner(), inlined into between(), inlined into outer().
 */
#include "spin.h"

ALWAYS_INLINE void inner(void)
{
    __asm__ volatile(".rept 2000; nop; .endr"); /* HOT */
}

ALWAYS_INLINE void between(void)
{
    for (int i = 0; i < 2000; i++)
        inner(); /* CALLS INNER */
}

static __attribute__((noinline)) void outer(void)
{
    for (int64_t end_ns = cpu_time_ns() + 100000000; cpu_time_ns() < end_ns;)
        between(); /* CALLS BETWEEN */
}

int main(void)
{
    outer();
    return 0;
}
