/* deep FRAMES KIB: spins below so many frames of so many KiB each. With "sleep" too, it sleeps. */
#include <alloca.h>
#include <stdlib.h>
#include <unistd.h>

__attribute__((noinline)) static void descend(int frames, size_t size_bytes, int sleeps)
{
    volatile char *room = alloca(size_bytes + 1);
    room[0] = 1;
    if (frames)
        descend(frames - 1, size_bytes, sleeps);
    for (int i = 0; !frames && sleeps && i < 50; i++)
        usleep(1000);
    for (volatile long i = 0; !frames && !sleeps && i < 100000000; i++)
        continue;
    room[0] = 2;
}

int main(int argc, char **argv)
{
    if (argc > 2)
        descend((int)strtol(argv[1], NULL, 10), strtoul(argv[2], NULL, 10) * 1024, argc > 3);
    return 0;
}
