/*
 * Known numbers of events. `traffic calls N` calls getppid N times in ask(). `traffic pingpong N`
 * passes a byte to a child and back N times, and prints the nanoseconds of a round. `traffic sync
 * N` writes a file in the working directory, and has it flushed, N times.
 */
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "spin.h"

static __attribute__((noinline)) void ask(long count)
{
    while (count--)
        syscall(SYS_getppid);
}

static long long now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000LL + now.tv_nsec;
}

static void play(long rounds)
{
    int there[2], back[2];
    char byte = 0;
    CHECK(pipe(there) == 0 && pipe(back) == 0);
    if (fork() == 0) {
        for (long i = 0; i < rounds; i++)
            CHECK(read(there[0], &byte, 1) == 1 && write(back[1], &byte, 1) == 1);
        _exit(0);
    }
    long long start_ns = now_ns();
    for (long i = 0; i < rounds; i++)
        CHECK(write(there[1], &byte, 1) == 1 && read(back[0], &byte, 1) == 1);
    printf("%lld\n", (now_ns() - start_ns) / rounds);
    wait(NULL);
}

static void flush_often(long count)
{
    static const char page[4096];
    int fd = open("flushed", O_WRONLY | O_CREAT, 0600);
    while (count--)
        CHECK(write(fd, page, sizeof(page)) > 0 && fdatasync(fd) == 0);
}

int main(int argc, char **argv)
{
    CHECK(argc == 3);
    long count = strtol(argv[2], NULL, 10);
    if (!strcmp(argv[1], "calls"))
        ask(count);
    else if (!strcmp(argv[1], "pingpong"))
        play(count);
    else
        flush_often(count);
    return 0;
}
