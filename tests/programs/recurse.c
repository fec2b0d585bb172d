/* recurse DEPTH [MILLISECONDS]: spins in bottom(), under DEPTH frames of descend(). */
#include "spin.h"

SPINNER(bottom)

static __attribute__((noinline)) void descend(long depth, long milliseconds)
{
    if (depth > 1)
        descend(depth - 1, milliseconds);
    else
        bottom(milliseconds);
}

int main(int argc, char **argv)
{
    descend(number_argument(argc, argv, 1, 5), number_argument(argc, argv, 2, 100));
    return 0;
}
