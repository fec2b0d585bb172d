/* Functions that use a known amount of CPU time, however busy the machine is. */
#pragma once

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define ALWAYS_INLINE static inline __attribute__((always_inline))

ALWAYS_INLINE int64_t cpu_time_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

/* Nearly all of the time is spent in the function that this is inlined into. */
ALWAYS_INLINE void spin(int64_t milliseconds)
{
    for (int64_t end_ns = cpu_time_ns() + milliseconds * 1000000; cpu_time_ns() < end_ns;)
        for (int i = 0; i < 500000; i++)
            __asm__ volatile("");
}

#define SPINNER(name)                                         \
    void name(int64_t milliseconds);                          \
    __attribute__((noinline)) void name(int64_t milliseconds) \
    {                                                         \
        spin(milliseconds);                                   \
    }

#define CHECK(condition)        \
    do {                        \
        if (!(condition)) {     \
            perror(#condition); \
            exit(99);           \
        }                       \
    } while (0)

static inline long number_argument(int argc, char **argv, int index, long fallback)
{
    return index < argc ? strtol(argv[index], NULL, 0) : fallback;
}
