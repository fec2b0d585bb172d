// Two methods of one name and without linkage, each inlined into run() for half of its time.
#include "spin.h"

namespace
{
struct Reader {
    __attribute__((always_inline)) void step()
    {
        spin(60);
    }
};

namespace disk
{
struct Writer {
    inline __attribute__((always_inline)) void step();
};

void Writer::step()
{
    spin(61);
}
} // namespace disk
} // namespace

static __attribute__((noinline)) void run()
{
    Reader().step();
    disk::Writer().step();
}

int main()
{
    run();
    return 0;
}
