/* split [MILLISECONDS]: 60% of its time in hot(), 30% in warm() and 10% in cold(). */
#include "spin.h"

#ifndef HOT
#define HOT hot
#endif

SPINNER(HOT)
SPINNER(warm)
SPINNER(cold)

static __attribute__((noinline)) void work(long milliseconds)
{
    HOT(milliseconds * 6 / 10);
    warm(milliseconds * 3 / 10);
}

int main(int argc, char **argv)
{
    long milliseconds = number_argument(argc, argv, 1, 300);
    work(milliseconds);
    cold(milliseconds / 10);
    return 0;
}
