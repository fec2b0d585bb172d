/*
 * A known critical path. The main thread computes in begin(); through a futex, a thread then sleeps
 * in rest(); through a pipe, or with the argument "tcp" a socket, a child process computes in
 * carry(); and after its exit the main thread does in finish(). Each takes STAGE_MS. All the while
 * a thread computes in decoy(), which nothing waits for.
 */
#include <netinet/in.h>
#include <pthread.h>
#include <semaphore.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "spin.h"

enum { STAGE_MS = 150 };

SPINNER(begin)
SPINNER(carry)
SPINNER(finish)
SPINNER(decoy)

sem_t baton;
static int ends[2];

static __attribute__((noinline)) void rest(void)
{
    usleep(STAGE_MS * 1000);
}

static void *run_rester(void *unused)
{
    prctl(PR_SET_NAME, "rester");
    CHECK(sem_wait(&baton) == 0);
    rest();
    CHECK(write(ends[1], "", 1) == 1);
    return unused;
}

static void *run_decoy(void *unused)
{
    prctl(PR_SET_NAME, "decoy");
    decoy(60000);
    return unused;
}

static void connect_ends(void)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t size = sizeof(address);
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    ends[1] = socket(AF_INET, SOCK_STREAM, 0);
    CHECK(bind(listener, (struct sockaddr *)&address, size) == 0 && listen(listener, 1) == 0);
    CHECK(getsockname(listener, (struct sockaddr *)&address, &size) == 0);
    CHECK(connect(ends[1], (struct sockaddr *)&address, size) == 0);
    CHECK((ends[0] = accept(listener, NULL, NULL)) >= 0);
}

int main(int argc, char **argv)
{
    if (argc > 1 && !strcmp(argv[1], "tcp"))
        connect_ends();
    else
        CHECK(pipe(ends) == 0);
    if (fork() == 0) {
        char byte;
        prctl(PR_SET_NAME, "carrier");
        CHECK(read(ends[0], &byte, 1) == 1);
        carry(STAGE_MS);
        _exit(0);
    }
    pthread_t thread;
    CHECK(sem_init(&baton, 0, 0) == 0);
    CHECK(pthread_create(&thread, NULL, run_rester, NULL) == 0);
    CHECK(pthread_create(&thread, NULL, run_decoy, NULL) == 0);
    begin(STAGE_MS);
    CHECK(sem_post(&baton) == 0);
    CHECK(wait(NULL) > 0);
    finish(STAGE_MS);
    return 0;
}
