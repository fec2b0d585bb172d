// Spins in a C++ template's method.
#include "spin.h"

namespace shapes
{
template <typename T> struct Circle {
    __attribute__((noinline)) static void roll(T milliseconds)
    {
        spin(milliseconds);
    }
};
} // namespace shapes

int main()
{
    shapes::Circle<long>::roll(100);
}
