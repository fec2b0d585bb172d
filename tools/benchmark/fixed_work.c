/* fixed_work THREADS: each does the same sum, and the time that they took is printed. */
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static void *run(void *unused)
{
    uint64_t state = 1;
    for (int i = 0; i < 1000000000; i++) {
        state = state * 31 + 7;
        __asm__ volatile("" : "+r"(state));
    }
    return unused;
}

int main(int argc, char **argv)
{
    long count = argc > 1 ? strtol(argv[1], NULL, 10) : 1;
    pthread_t *threads = calloc((size_t)count, sizeof(*threads));
    struct timespec start, end;
    clock_gettime(CLOCK_MONOTONIC, &start);
    for (long i = 0; i < count; i++)
        pthread_create(&threads[i], NULL, run, NULL);
    for (long i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
    clock_gettime(CLOCK_MONOTONIC, &end);
    free(threads);
    printf("%f\n",
           (double)(end.tv_sec - start.tv_sec) + (double)(end.tv_nsec - start.tv_nsec) / 1e9);
    return 0;
}
