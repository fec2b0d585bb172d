/* Calls each of its functions 700 times, 100 of them in a child. It builds as C and as C++. */
#include <sys/wait.h>
#include <unistd.h>

#include "spin.h"

static volatile int sink;

#ifdef __cplusplus
namespace shop
{
#endif

static __attribute__((noinline)) int called(int n)
{
    sink = n;
    if (n % 4 == 0)
        sink = -n; /* A QUARTER */

    return sink;
}

ALWAYS_INLINE void folded(int n)
{
    sink = n + 1;
    sink = n + 2; /* IN FOLDED */
}

#ifdef __cplusplus
template <typename A, typename B> struct Cart {
    __attribute__((noinline)) void add(A n)
    {
        sink = (int)n;
    }
};
} // namespace shop
using namespace shop;
#endif

static __attribute__((noinline)) void hundred(void)
{
    for (int i = 0; i < 100; i++) {
        called(i);
#ifdef __cplusplus
        Cart<int, char>().add(i);
#endif
    }
    for (int i = 0; i < 48; i++) {
        folded(i);
        folded(sink);
    }
#pragma GCC unroll 4
    for (int i = 0; i < 4; i++)
        folded(i);
}

int main(void)
{
    int status;
    pid_t child = fork();
    CHECK(child >= 0);
    for (int i = 0; i < (child ? 6 : 1); i++)
        hundred();
    CHECK(!child || (wait(&status) == child && status == 0));
    return 0;
}
