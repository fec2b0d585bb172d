/*
 * Threads that wait for ever, until it is killed. "left" and "right" are deadlocked, in
 * take_second() and take_first(); "reader" reads a pipe in read_nothing(); and the main thread
 * joins "left". One named "sleeper" waits in await_signal() for SIGUSR1, spins for 50 ms, and ends.
 * An argument is a number of more threads that pause.
 */
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "spin.h"

#define APART __attribute__((noinline))

pthread_mutex_t first_lock = PTHREAD_MUTEX_INITIALIZER, second_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t both_locked;
static sigset_t signals;

static APART void take_first(void)
{
    CHECK(pthread_mutex_lock(&first_lock) == 0);
}

static APART void take_second(void)
{
    CHECK(pthread_mutex_lock(&second_lock) == 0);
}

static void *run_left(void *unused)
{
    prctl(PR_SET_NAME, "left");
    take_first();
    pthread_barrier_wait(&both_locked);
    take_second();
    return unused;
}

static void *run_right(void *unused)
{
    prctl(PR_SET_NAME, "right");
    take_second();
    pthread_barrier_wait(&both_locked);
    take_first();
    return unused;
}

static APART void read_nothing(void)
{
    int ends[2];
    char byte;
    CHECK(pipe(ends) == 0 && read(ends[0], &byte, 1) == 1);
}

static void *run_reader(void *unused)
{
    prctl(PR_SET_NAME, "reader");
    read_nothing();
    return unused;
}

static APART void await_signal(void)
{
    int number;
    CHECK(sigwait(&signals, &number) == 0);
}

static void *run_sleeper(void *unused)
{
    prctl(PR_SET_NAME, "sleeper");
    await_signal();
    spin(50);
    return unused;
}

static void *run_idler(void *unused)
{
    prctl(PR_SET_NAME, "idler");
    pause();
    return unused;
}

int main(int argc, char **argv)
{
    sigemptyset(&signals);
    sigaddset(&signals, SIGUSR1);
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
    pthread_barrier_init(&both_locked, NULL, 2);
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    pthread_t left, other;
    for (long more = argc > 1 ? strtol(argv[1], NULL, 10) : 0; more > 0; more--)
        CHECK(pthread_create(&other, NULL, run_idler, NULL) == 0);
    CHECK(pthread_create(&left, NULL, run_left, NULL) == 0);
    CHECK(pthread_create(&other, NULL, run_right, NULL) == 0);
    CHECK(pthread_create(&other, NULL, run_reader, NULL) == 0);
    CHECK(pthread_create(&other, NULL, run_sleeper, NULL) == 0);
    printf("%p %p\n", (void *)&first_lock, (void *)&second_lock);
    CHECK(fflush(stdout) == 0);
    return pthread_join(left, NULL);
}
