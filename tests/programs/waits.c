/* The main thread sleeps for 600 ms in nap(), and one named "listener" for 300 ms in await(). */
#include <pthread.h>
#include <semaphore.h>

#include "spin.h"

static __attribute__((noinline)) void nap(void)
{
    nanosleep(&(struct timespec){.tv_nsec = 600000000}, NULL);
}

static __attribute__((noinline)) void await(void)
{
    sem_t never;
    struct timespec end;
    sem_init(&never, 0, 0);
    clock_gettime(CLOCK_MONOTONIC, &end);
    end.tv_sec += (end.tv_nsec + 300000000) / 1000000000;
    end.tv_nsec = (end.tv_nsec + 300000000) % 1000000000;
    sem_clockwait(&never, CLOCK_MONOTONIC, &end);
}

static void *listen_once(void *unused)
{
    pthread_setname_np(pthread_self(), "listener");
    await();
    return unused;
}

int main(void)
{
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, listen_once, NULL) == 0);
    nap();
    spin(20);
    return pthread_join(thread, NULL);
}
