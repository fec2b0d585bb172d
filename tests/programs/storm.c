/*
 * Built for each NAME, with another ROOM, as a library and as a program at a fixed address. So the
 * same address has other unwind rules in each, and a thread bears the name of the one that it runs.
 * storm ROUNDS: two threads take turns at ./libalpha.so and ./libbeta.so, and ./alpha and ./beta
 * are started over and over.
 */
#include "spin.h"

#include <dlfcn.h>
#include <pthread.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#ifndef NAME
#define NAME alpha
#define ROOM 200
#endif

static const char *const names[] = {"alpha", "beta"};
static pthread_mutex_t loading = PTHREAD_MUTEX_INITIALIZER;
static long rounds;

void NAME(void);
__attribute__((noinline)) void NAME(void)
{
    volatile char room[ROOM];
    for (int i = 0; i < 1500000; i++)
        room[0] = 1;
    (void)room;
}

static void *reload(void *unused)
{
    for (long i = 0; i < rounds; i++) {
        char path[32];
        snprintf(path, sizeof(path), "./lib%s.so", names[i % 2]);
        pthread_mutex_lock(&loading);
        void *library = dlopen(path, RTLD_NOW);
        CHECK(library);
        prctl(PR_SET_NAME, names[i % 2]);
        ((void (*)(void))dlsym(library, names[i % 2]))();
        dlclose(library);
        pthread_mutex_unlock(&loading);
    }
    return unused;
}

int main(int argc, char **argv)
{
    rounds = number_argument(argc, argv, 1, 0);
    if (!rounds) {
        NAME();
        return 0;
    }
    pthread_t threads[2];
    for (int i = 0; i < 2; i++)
        CHECK(pthread_create(&threads[i], NULL, reload, NULL) == 0);
    for (long i = 0; i < rounds; i++) {
        pid_t child = fork();
        if (!child)
            CHECK(execl(names[i % 2], names[i % 2], NULL) == 0);
        CHECK(waitpid(child, NULL, 0) == child);
    }
    return pthread_join(threads[0], NULL) | pthread_join(threads[1], NULL);
}
