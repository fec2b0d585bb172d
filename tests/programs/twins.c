/* Two functions with the same code, of which only the second runs; or one, under two names. */
#include "spin.h"

#ifdef LOCAL
#define LINKAGE static __attribute__((noinline))
#else
#define LINKAGE __attribute__((noinline))
#endif

LINKAGE void idle(void);
LINKAGE void worker(void);

#ifdef ALIAS
LINKAGE void idle(void) __attribute__((alias("worker"), used));
#else
LINKAGE void idle(void)
{
    spin(60);
}
#endif

LINKAGE void worker(void)
{
    spin(60);
}

int main(int argc, char **argv)
{
    if (number_argument(argc, argv, 1, 0))
        idle();
    worker();
    return 0;
}
