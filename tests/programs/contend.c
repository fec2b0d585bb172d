/*
 * Four threads fight for a lock of the kernel, for a number of rounds: that of their address space,
 * or with a second argument that of a file's position.
 */
#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

#include "spin.h"

enum { THREADS = 4, MAP_BYTES = 16384 };

static long rounds;

static void *churn(void *unused)
{
    for (long i = 0; i < rounds; i++) {
        char *map = mmap(NULL, MAP_BYTES, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        CHECK(map != MAP_FAILED);
        *map = 1;
        CHECK(munmap(map, MAP_BYTES) == 0);
    }
    return unused;
}

static void *seek(void *fd)
{
    for (long i = 0; i < rounds; i++)
        lseek(*(const int *)fd, i, SEEK_SET);
    return NULL;
}

int main(int argc, char **argv)
{
    pthread_t threads[THREADS];
    int fd = open(argv[0], O_RDONLY);
    rounds = number_argument(argc, argv, 1, 1000);
    for (int i = 0; i < THREADS; i++)
        CHECK(pthread_create(&threads[i], NULL, argc > 2 ? seek : churn, &fd) == 0);
    for (int i = 0; i < THREADS; i++)
        CHECK(pthread_join(threads[i], NULL) == 0);
    return 0;
}
