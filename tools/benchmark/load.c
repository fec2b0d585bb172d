/*
 * load SECONDS [DEPTH]: four threads run 1,000 fixed call paths through 256 functions. The paths
 * are 8 to 31 calls deep, or DEPTH.
 */
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <time.h>

enum { THREADS = 4, PATHS = 1000, MAX_DEPTH = 120 };

typedef uint64_t (*step)(const uint8_t *path, int left);
extern const step steps[256];

#define STEP(n)                                                                   \
    static __attribute__((noinline)) uint64_t f##n(const uint8_t *path, int left) \
    {                                                                             \
        if (left)                                                                 \
            return steps[*path](path + 1, left - 1) + 0x##n;                      \
        volatile uint64_t state = 0x##n;                                          \
        for (int i = 0; i < 20000; i++)                                           \
            state = state * 31 + 0x##n;                                           \
        return state;                                                             \
    }
#define NAME(n) f##n,
/* clang-format off */
#define ROW(do, r) do(r##0) do(r##1) do(r##2) do(r##3) do(r##4) do(r##5) do(r##6) do(r##7) \
                   do(r##8) do(r##9) do(r##a) do(r##b) do(r##c) do(r##d) do(r##e) do(r##f)
#define ALL(do) ROW(do, 0) ROW(do, 1) ROW(do, 2) ROW(do, 3) ROW(do, 4) ROW(do, 5) ROW(do, 6) ROW(do, 7) \
                ROW(do, 8) ROW(do, 9) ROW(do, a) ROW(do, b) ROW(do, c) ROW(do, d) ROW(do, e) ROW(do, f)
/* clang-format on */

ALL(STEP)
const step steps[256] = {ALL(NAME)};

static uint8_t paths[PATHS][MAX_DEPTH];
static long depth;
static double end_seconds;

static double now_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static void *run(void *unused)
{
    while (now_seconds() < end_seconds)
        for (int i = 0; i < PATHS; i++)
            steps[paths[i][0]](paths[i] + 1, (int)(depth ? depth : 8 + i % 24) - 1);
    return unused;
}

int main(int argc, char **argv)
{
    end_seconds = now_seconds() + (argc > 1 ? strtod(argv[1], NULL) : 1);
    depth = argc > 2 ? strtol(argv[2], NULL, 10) % (MAX_DEPTH + 1) : 0;
    uint64_t seed = 1;
    for (int i = 0; i < PATHS * MAX_DEPTH; i++) {
        seed = seed * 6364136223846793005U + 1442695040888963407U;
        paths[i / MAX_DEPTH][i % MAX_DEPTH] = (uint8_t)(seed >> 56);
    }
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, run, NULL);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    return 0;
}
